"""Beginning a search again from a fresh population: at fixed times, or when it has stalled.

A search's *level* is its best quarter's fitness, averaged over `algo.patience` generations. It has
stalled when a level adds less than a fiftieth to all that the search had gained before.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from torch import Tensor

from flappy.evolution.strategy import Algorithm, Search, Strategy
from flappy.parsing.checked import Checked, parse
from flappy.system import seeds

_LEAST_GAIN = 0.02

Count = Annotated[int, Field(ge=0, le=2**62)]


@dataclass(frozen=True)
class Attempt(Checked):
    """The present search, since the last restart."""

    number: Count = 0
    generations: Count = 0
    first: float = 0.0  # the level that it began at
    best: float = 0.0  # the highest level so far
    total: float = 0.0  # toward the next level
    stalled: bool = False

    def after(self, level: float, patience: int) -> "Attempt":
        """This attempt, one generation later."""
        new = replace(self, generations=self.generations + 1, total=self.total + level)
        if new.generations == 1:
            new = replace(new, first=level)
        if new.generations % patience:
            return new
        level = new.total / patience
        if new.generations == patience:  # one level shows no trend yet
            return replace(new, first=min(new.first, level), best=level, total=0.0)
        stalled = level - new.best <= _LEAST_GAIN * (new.best - new.first)
        return replace(new, best=max(new.best, level), total=0.0, stalled=stalled)


class Restarting(Strategy):
    """A Strategy that replaces the algorithm's own after `every` generations, or when it stalls."""

    present: Strategy
    _attempt: Attempt

    def __init__(self, algorithm: Algorithm, search: Search, every: int | None) -> None:
        self._algorithm, self._search, self._every = algorithm, search, every
        self._begin(Attempt())

    @property
    def restarts(self) -> int:
        return self._attempt.number

    @property
    def mutation_size(self) -> float:
        return self.present.mutation_size

    @property
    def measures(self) -> dict[str, float]:
        return self.present.measures

    def ask(self) -> Tensor:
        if self._attempt.stalled or self._attempt.generations == self._every:
            self._begin(Attempt(self.restarts + 1))
        genomes, self.favourite = self.present.ask(), self.present.favourite
        return genomes

    def tell(self, fitness: Tensor) -> None:
        self.present.tell(fitness)
        self.notice = self.present.notice
        attempt, patience = self._attempt, self._algorithm.patience
        if patience:
            self._attempt = attempt.after(_level(fitness), patience)
        else:
            self._attempt = replace(attempt, generations=attempt.generations + 1)

    def state_dict(self) -> dict[str, Any]:
        return {**self.present.state_dict(), "attempt": dict(vars(self._attempt))}

    def load_state_dict(self, state: Mapping[str, Any], generation: int) -> None:
        # A checkpoint with no attempt has had only the restarts at fixed times.
        number = max(0, generation - 1) // self._every if self._every else 0
        timed = {"number": number, "generations": generation - number * (self._every or 0)}
        self._begin(parse(Attempt, state.get("attempt", timed), "attempt"))
        self.present.load_state_dict(state, self._attempt.generations)

    def _begin(self, attempt: Attempt) -> None:
        search = self._search
        if attempt.number:
            seed = seeds.derive(search.seed, "restart", attempt.number)
            search = replace(search, seed=seed, start=None)
        self._attempt = attempt
        self.present = self._algorithm.strategy(search)


def _level(fitness: Tensor) -> float:
    values = fitness.cpu().numpy()
    values = np.sort(values[np.isfinite(values)])
    return float(values[-math.ceil(len(values) / 4) :].mean()) if len(values) else 0.0
