"""Imitation: fitness is the share of recorded decisions that a network would have made too."""

import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.engines import Engine, make_engine
from flappy.errors import BadInput
from flappy.games import Outcome
from flappy.interop import decisions
from flappy.networks import Population
from flappy.runs.report import Champion, Record
from flappy.system import deadline
from flappy.training.objectives.objective import Findings, Objective, Scored
from flappy.training.objectives.quiz import Quiz, Rows

_MOST_IMBALANCE = 5  # the commoner decision weighs at most this many times the other, all told


def matches(engine: Engine, population: Population) -> Tensor:
    """Count the rows of a quiz that each genome gets right, without a press and with one: [P, 2].

    It takes no notice of the run's time limit, since each rank counts by itself.
    """
    quiz = engine.game
    assert isinstance(quiz, Quiz)
    with deadline.within(math.inf):
        counters = engine.play(population, quiz.courses, quiz.default_max_steps).counters
    return torch.stack([counters["idle"].sum(1), counters["caught"].sum(1)], dim=1)


def split(recorded: decisions.Decisions, units: tuple[float, ...]) -> tuple[Rows, Rows]:
    """Split off the held-out rows. Neighbours are alike, so whole games are held out."""
    part = recorded.game if recorded.game.any() else np.arange(len(recorded.game))
    count = part.max() + 1
    held_out = torch.from_numpy(part >= count - max(1, count // 4))
    seen = torch.from_numpy(recorded.seen / units).float()
    pressed = torch.from_numpy(recorded.pressed)
    return Rows(seen[~held_out], pressed[~held_out]), Rows(seen[held_out], pressed[held_out])


class Imitation(Objective):
    @functools.cached_property
    def _rows(self) -> tuple[Rows, Rows]:
        """Read the training and held-out rows. A resumed run has them from its checkpoint."""
        game, path = self.config.game, Path(str(self.config.data)).expanduser()
        try:
            recorded = decisions.read(path, game)
        except decisions.OtherColumns as error:
            raise BadInput(f"{error} (the game is {game.name}; game= chooses another)") from None
        train, held_out = split(recorded, decisions.units(game))
        for pressed, where in [
            (recorded.pressed, ""),
            (train.pressed.numpy(), " before the held-out part"),
        ]:
            if pressed.all() or not pressed.any():
                raise BadInput(
                    f"{path}: {game.actions[1]} is {int(recorded.pressed[0])} in every row{where}; "
                    "imitation needs both kinds of decision"
                )
        return train, held_out

    @functools.cached_property
    def _quiz_engine(self) -> Engine:
        return self._engine_for(self._rows[0])

    def _engine_for(self, rows: Rows) -> Engine:
        config, quiz = self.config, Quiz.of(rows, self.engine.device)
        nobody = self.config.players(torch.zeros(1, config.network.size))
        place = self.engine.device.type
        return make_engine(quiz, nobody, config.engine, place, config.threads, quiet=True)

    def score(self, genomes: Tensor, generation: int, favourite: int | None = None) -> Scored:
        train, _ = self._rows
        right = matches(self._quiz_engine, self.config.players(genomes)).double()
        counts = train.pressed.long().bincount().to(right)
        totals = counts.clamp(max=_MOST_IMBALANCE * counts.min())
        fitness = (right * (totals / counts)).sum(1) / totals.sum()
        accuracy = right.sum(1, keepdim=True) / counts.sum()
        erred = (accuracy != 1).int()  # so that those who never did count as survivors
        outcome = Outcome(accuracy, torch.zeros_like(erred), erred, {})
        return Scored(genomes, outcome, fitness, live_steps=0, rollout_seconds=0)

    def choose_champion(
        self, scored: Scored, champion: Champion | None, generation: int
    ) -> Champion | None:
        best = int(scored.fitness.argmax())
        fitness = float(scored.fitness[best])
        if champion and champion.record.score >= fitness:
            return champion
        record = Record(courses=0, score=fitness, steps=0, survival=float(fitness == 1))
        return Champion(scored.genomes[best].cpu().clone(), record)

    def revalidate(self, champion: Champion, quick: bool = False) -> Champion:
        self._quiz_engine.refresh()
        again = self.choose_champion(self.score(champion.genome[None], 0), None, 0)
        assert again
        unchanged = again.record == champion.record
        return champion if unchanged else champion._replace(record=again.record)

    def reached(self, champion: Champion) -> str | None:
        target = 1.0 if self.config.target_score == "auto" else self.config.target_score
        return "solved" if isinstance(target, float) and champion.record.score >= target else None

    def findings(self, champion: Champion) -> Findings:
        key, accuracy, lines = self.config.game.actions[1], {}, []
        player = self.config.players(champion.genome[None])
        for name, rows in zip(("train", "held_out"), self._rows, strict=True):
            idle, caught = matches(self._engine_for(rows), player)[0].tolist()
            count, presses = len(rows.pressed), int(rows.pressed.sum())
            accuracy[name] = (idle + caught) / count
            lines.append(
                f"{'Trained on' if name == 'train' else 'Held out'}: {accuracy[name]:.1%} of "
                f"{count:,} decisions (never to {key} gets {1 - presses / count:.1%}); caught "
                f"{caught:,} of {presses:,} {key}s ({caught / max(1, presses):.1%})"
            )
        return Findings({"imitation": accuracy}, tuple(lines))

    def state_dict(self) -> dict[str, Any]:
        train, held_out = (torch.column_stack(rows) for rows in self._rows)
        return {"train": train, "held_out": held_out}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        def stored(key: str) -> Rows:
            table, width = state.get(key), len(self.config.game.observation_names) + 1
            fits = isinstance(table, Tensor) and table.dim() == 2 and table.shape[1] == width
            if not isinstance(table, Tensor) or not fits or not len(table):
                raise BadInput(f"its {key} rows should be a tensor with {width} columns")
            return Rows(table[:, :-1].float().contiguous(), table[:, -1] > 0)

        self._rows = stored("train"), stored("held_out")
