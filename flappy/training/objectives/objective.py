"""What an objective is: a source of fitness, and the judge of who is champion."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from flappy.analysis.evaluation import Progress
from flappy.config.schema import Config
from flappy.engines import Engine
from flappy.evolution.selection import ranking
from flappy.games import WON, Outcome
from flappy.runs.report import Champion
from flappy.system.seeds import checksum

_DEEPEST_LOOK = 512  # ranks


class Scored(NamedTuple):
    genomes: Tensor  # [P, D]
    outcome: Outcome  # [P, E], on the training courses
    fitness: Tensor  # [P]
    live_steps: int  # with the drills
    rollout_seconds: float
    favourite: int | None = None  # the strategy's own choice of a row

    def fittest(self, count: int, skip: Collection[int] = ()) -> dict[int, int]:
        """Find the best few distinct genomes, as rows by checksum. NaN never counts as good."""
        order = ranking(self.fitness)[:_DEEPEST_LOOK].tolist()
        fitness, rows = self.fitness.cpu().numpy(), dict[int, int]()
        for row in order if self.favourite is None else [self.favourite, *order]:
            if not np.isnan(fitness[row]) and (key := checksum(self.genomes[row])) not in skip:
                rows.setdefault(key, row)
            if len(rows) == count:
                break
        return rows

    def overlooked(self, count: int, to_beat: float, skip: Collection[int]) -> dict[int, int]:
        """The top scorer's row by its checksum, if it beats `to_beat` and the `count` fittest."""
        scores = self.outcome.score.cpu().numpy().mean(1, np.float64)
        top, fittest = int(scores.argmax()), ranking(self.fitness)[:count].cpu().numpy()
        if scores[top] <= max(to_beat, scores[fittest].max()):
            return {}
        return {} if (key := checksum(self.genomes[top])) in skip else {key: top}

    def winner(self, skip: Collection[int]) -> dict[int, int]:
        """The row of someone who has won every episode, by its checksum."""
        rows = (self.outcome.cause == WON).all(1).nonzero()[:_DEEPEST_LOOK, 0].tolist()
        new = ({key: row} for row in rows if (key := checksum(self.genomes[row])) not in skip)
        return next(new, {})


class Objective:
    note = ""  # news for the progress display
    measures: Mapping[str, float] = {}  # for the history and the dashboard

    def __init__(self, config: Config, engine: Engine, progress: Progress) -> None:
        self.config, self.engine, self.progress = config, engine, progress

    def score(self, genomes: Tensor, generation: int, favourite: int | None = None) -> Scored:
        raise NotImplementedError

    def choose_champion(
        self, scored: Scored, champion: Champion | None, generation: int
    ) -> Champion | None:
        """The champion so far, or someone better from this generation."""
        raise NotImplementedError

    def revalidate(self, champion: Champion, quick: bool = False) -> Champion:
        """Measure it again, by the present rules and target. If nothing differs, it is returned."""
        raise NotImplementedError

    def reached(self, champion: Champion) -> str | None:
        """The reason to stop, if this champion is one."""
        return None

    def forget_who_was_tried(self) -> None:
        """Let anyone be a candidate again, since the target has changed."""

    def due(self, champion: Champion, generation: int) -> bool:
        """Whether this generation may bring a new champion."""
        return True

    def findings(self, champion: Champion) -> "Findings":
        """What there is to say of the final champion, besides how it plays."""
        return Findings()

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        pass


class Findings(NamedTuple):
    summary: Mapping[str, Mapping[str, float]] = {}  # sections for summary.json
    lines: tuple[str, ...] = ()

    def joined(self, other: "Findings") -> "Findings":
        return Findings({**self.summary, **other.summary}, self.lines + other.lines)
