"""One step of one episode as a scalar program, with the memory that it reads and writes."""

import functools
import hashlib
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from flappy.compiler.scalar import ordering
from flappy.compiler.scalar.program import (
    F32,
    I32,
    Value,
    listing,
    needed_by,
)
from flappy.compiler.tracing.call_log import CallLog
from flappy.games import Game
from flappy.games.interfaces import LookUp

# What a kernel reads besides the state's fields and the genes. No field can have such a name.
SEEDS, FAULT = "courses.seeds", "kernel.fault"
# Tables with a row for each course, or for each individual.
SCRIPT, LISTED, TERMS = "courses.script", "policy.actions", "policy.terms"
NOT_FINITE, UNKNOWN_CAUSE = "not finite", "unknown cause"  # two faults that the engines word


class Column(NamedTuple):
    """Numbers that an episode brings into its lane."""

    name: str
    dtype: str
    size: int = 1
    owner: Literal["episode", "course", "individual"] = "episode"


@dataclass(frozen=True)
class Step:
    columns: list[Column]
    tables: dict[str, np.ndarray | None]  # None for those that come with the courses or the policy
    updates: dict[tuple[str, int], Value]  # the new values of an episode's columns
    actions: tuple[Value, ...]  # int32: an index, or the bits of each continuous action
    faults: list[str]  # the FAULT column gets 1 + an index into these
    look_up: LookUp | None
    logs: list[CallLog]  # what the Python code did while it was traced

    def first_change(self) -> str | None:
        """Run the Python code again. Returns a line that does something else now, or None."""
        return next(filter(None, (log.first_change() for log in self.logs)), None)

    def still_holds(self) -> bool:
        """Whether the Python code does what it did, and any look-up agrees with that code."""
        return not self.first_change() and (not self.look_up or self.look_up.agrees())

    @functools.cached_property
    def integers(self) -> set[int]:
        """Those that the Python code gave to torch."""
        return {number for log in self.logs for number in log.integers}

    @property
    def results(self) -> list[Value]:
        return [*self.actions, *self.updates.values()]

    @functools.cached_property
    def digest(self) -> str:
        text = repr((self.columns, list(self.tables), list(self.updates))) + listing(self.results)
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    @functools.cached_property
    def operations(self) -> int:
        return sum(bool(value.args) for value in needed_by(self.results))

    @functools.cached_property
    def cost(self) -> int:
        """About how many multiply-adds it takes."""
        return sum(
            v.detail.size * len(v.detail.taps) if v.op == "layer" else ordering.cost(v)
            for v in needed_by(self.results)
        )


def listed_dtype(game: Game) -> str:
    if game.action_bounds:
        return F32
    return "uint8" if len(game.actions) <= 256 else I32
