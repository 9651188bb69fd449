"""Choosing a champion on validation courses."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from flappy.engines.base import Engine
from flappy.games.courses import Courses
from flappy.models.network import Network
from flappy.policies import Population

_RUNG_GROWTH = 4


@dataclass(frozen=True)
class Record:
    """How a genome did on the first `courses` validation courses."""

    courses: int
    score: float  # means
    steps: float
    survival: float
    proved: bool = False

    @property
    def rank(self) -> tuple:
        return (self.proved, self.courses, self.score, self.steps)


class Champion(NamedTuple):
    genome: Tensor  # [D], on the CPU
    record: Record


@dataclass(frozen=True)
class Ladder:
    """Validation on ever more courses, for as long as a candidate meets the target.

    A weak candidate costs one short rung, and only one that has passed them all ends a run.
    """

    engine: Engine
    network: Network
    courses: Courses
    max_steps: int
    target: float | None  # a mean score; None: no deaths
    first_rung: int = 64  # courses

    def climb(self, candidates: Tensor) -> Champion:
        """The best of the genomes [N, D]. They share the first rung, and the best goes on alone."""
        played, totals = 0, [0, 0, 0]
        while True:
            rung = self.courses[played : max(self.first_rung, played * _RUNG_GROWTH)]
            outcome = self.engine.play(Population(self.network, candidates), rung, self.max_steps)
            facts = (outcome.score, outcome.steps, outcome.survived)
            sums = list(zip(*(fact.sum(1).tolist() for fact in facts), strict=True))
            best = sums.index(max(sums))
            candidates, played = candidates[best : best + 1], played + len(rung)
            totals = [total + more for total, more in zip(totals, sums[best], strict=True)]
            score, steps, survival = (total / played for total in totals)
            record = Record(played, score, steps, survival)
            if played == len(self.courses) or not (
                self._flawless(record) or self._on_target(record)
            ):
                return Champion(candidates[0].cpu().clone(), record)

    def passed(self, record: Record) -> bool:
        return record.courses == len(self.courses) and self._on_target(record)

    def unbeatable(self, record: Record) -> bool:
        return record.courses == len(self.courses) and self._flawless(record)

    def _flawless(self, record: Record) -> bool:
        return record.survival == 1 and self.engine.game.survivors_tie

    def _on_target(self, record: Record) -> bool:
        return record.survival == 1 if self.target is None else record.score >= self.target
