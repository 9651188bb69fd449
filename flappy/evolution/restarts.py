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
from flappy.games import Outcome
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


class Restarts:
    """Holds the present strategy, and replaces it after `every` generations or when it stalls."""

    attempt: Attempt
    strategy: Strategy

    def __init__(self, algorithm: Algorithm, search: Search, every: int | None) -> None:
        self._algorithm, self._search, self._every = algorithm, search, every
        self._begin(Attempt())

    def next_strategy(self) -> Strategy:
        """The one for the coming generation."""
        if self.attempt.stalled or self.attempt.generations == self._every:
            self._begin(Attempt(self.attempt.number + 1))
        return self.strategy

    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        """Tell the strategy, widen its search if all have tied, and count the generation."""
        self.strategy.tell(fitness, outcome)
        if bool((fitness == fitness[0]).all()):
            self.strategy.widen()
        self.strategy.generation += 1
        if patience := self._algorithm.patience:
            self.attempt = self.attempt.after(_level(fitness), patience)
        else:
            self.attempt = replace(self.attempt, generations=self.attempt.generations + 1)

    def state_dict(self) -> dict[str, Any]:
        return {**self.strategy.state_dict(), "attempt": dict(vars(self.attempt))}

    def load_state_dict(self, state: Mapping[str, Any], generation: int) -> None:
        # A checkpoint with no attempt has had only the restarts at fixed times.
        number = max(0, generation - 1) // self._every if self._every else 0
        timed = {"number": number, "generations": generation - number * (self._every or 0)}
        self._begin(parse(Attempt, state.get("attempt", timed), "attempt"))
        self.strategy.generation = self.attempt.generations
        self.strategy.load_state_dict(state)

    def _begin(self, attempt: Attempt) -> None:
        search = self._search
        if attempt.number:
            seed = seeds.derive(search.seed, "restart", attempt.number)
            search = replace(search, seed=seed, start=None)
        self.attempt, self.strategy = attempt, self._algorithm.strategy(search)


def _level(fitness: Tensor) -> float:
    values = fitness.cpu().numpy()
    values = np.sort(values[np.isfinite(values)])
    return float(values[-math.ceil(len(values) / 4) :].mean()) if len(values) else 0.0
