"""A run's archive: filling it, reporting on it, and testing its elites."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from flappy.analysis.archives import figures
from flappy.config.schema import Config
from flappy.errors import OwnCodeFailed
from flappy.evolution.archive import Archive
from flappy.evolution.novelty import Novelty
from flappy.games import Courses
from flappy.system.deadline import OutOfTime
from flappy.system.text import counted, number
from flappy.training.objectives.objective import Findings, Scored
from flappy.training.objectives.play import Play

_TOLERANCE = 0.02  # of a range; a measure that is no further outside it gets no notice


class Diversity:
    """This one is for a run with no archive, and does nothing."""

    archive: Archive | None = None
    measures: Mapping[str, float] = {}
    notices: tuple[str, str] = ("", "")  # of the ranges, and of the floor

    def record(self, scored: Scored) -> Tensor:
        """Take note of a generation. Returns the fitness [P] that the strategy is to be told."""
        return scored.fitness

    def findings(self, objective: Any) -> Findings:
        return Findings()

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        pass


class Archiving(Diversity):
    archive: Archive

    def __init__(self, config: Config, device: torch.device) -> None:
        self._config, self.archive = config, config.new_archive(device)
        self._novelty = Novelty(self.archive, config.algo.novelty) if config.algo.novelty else None

    def record(self, scored: Scored) -> Tensor:
        archive = self.archive
        measures = archive.settings.measured(scored.outcome)
        archive.record(scored.genomes, scored.fitness, measures)
        excess = ((archive.scaled(measures) - 0.5).abs() - 0.5).amax(1)
        outside = int((excess > 0).sum()) / len(measures)
        self.measures = {
            "coverage": archive.coverage,
            "qd_score": archive.qd_score,
            "outside": outside,
        }
        of_ranges, of_floor = self.notices
        if not of_ranges and excess.max() > _TOLERANCE:
            of_ranges = self._outside(measures[excess.argmax()])
        if (
            not of_floor
            and archive.settings.floor is None
            and self._sinks(scored.fitness, measures)
        ):
            of_floor = (
                f"some elites are less fit than {number(archive.floor)}, so they add nothing to "
                "the QD score; archive.floor sets that level"
            )
        self.notices = of_ranges, of_floor
        return self._novelty.of(measures) if self._novelty else scored.fitness

    def _sinks(self, fitness: Tensor, measures: Tensor) -> bool:
        archive = self.archive
        cells = archive.cell_of(measures[fitness < archive.floor])
        return bool((archive.fitness_in(cells) < archive.floor).any())

    def _outside(self, measures: Tensor) -> str:
        place = int((self.archive.scaled(measures) - 0.5).abs().argmax())
        (low, high), value = self.archive.ranges[place].tolist(), float(measures[place])
        name = self.archive.settings.measures[place]
        return (
            f"the measure {name} was {value:.4g}, outside its range of {low:.4g} to {high:.4g}. "
            "Such players count as at the range's end; archive.ranges sets it"
        )

    def findings(self, objective: Play) -> Findings:
        """An elite may owe its cell and its fitness to luck, so all play again on test courses."""
        archive, config = self.archive, self._config
        result = {"coverage": archive.coverage, "qd_score": archive.qd_score}
        result |= {"cells": archive.cells.count, "floor": archive.floor}
        for name, (low, high) in zip(
            archive.settings.measures, archive.ranges.tolist(), strict=True
        ):
            result |= {f"low_{name}": low, f"high_{name}": high}
        lines = [f"Archive: {_figures(archive)} in training"]
        courses = Courses.test(min(archive.settings.test_courses, config.test_episodes))
        try:
            tested = self._played_again(objective, courses)
        except OutOfTime:
            lines.append("Its elites could not be tested within max_seconds.")
        except OwnCodeFailed as reason:
            lines.append(f"Its elites could not be tested: {reason}")
        else:
            result |= {"test_coverage": tested.coverage, "test_qd_score": tested.qd_score}
            lines.append(
                f"Played again: {_figures(tested)} on {counted(len(courses), 'test course')}"
            )
        return Findings({"archive": result}, tuple(lines))

    def _played_again(self, objective: Play, courses: Courses) -> Archive:
        archive, config = self.archive, self._config
        tested, steps = archive.blank(), config.training_limit
        for first in range(0, len(archive), config.population_size):
            objective.progress(f"testing the archive: {first:,} of {len(archive):,} elites")
            genomes = archive.column("genome", slice(first, first + config.population_size))
            outcome = objective.engine.play(config.players(genomes), courses, steps)
            tested.add(genomes, objective.fitness(outcome), archive.settings.measured(outcome))
        return tested

    def state_dict(self) -> dict[str, Any]:
        return self.archive.state_dict() | (self._novelty.state_dict() if self._novelty else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.archive.load_state_dict(state)
        if self._novelty:
            self._novelty.load_state_dict(state)


def diversity_for(config: Config, device: torch.device) -> Diversity:
    return Archiving(config, device) if config.archive.measures else Diversity()


def _figures(archive: Archive) -> str:
    cells = f"{len(archive):,} of {counted(archive.cells.count, 'cell')}"
    return f"{cells}, so {figures(archive.coverage, archive.qd_score)}"
