"""One step of one episode as a scalar program, with the memory that it reads and writes."""

import functools
import hashlib
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from flappy.compiler.scalar import ordering
from flappy.compiler.scalar.listing import everything_in, listing
from flappy.compiler.scalar.loops import Loop
from flappy.compiler.scalar.program import F32, I32, Value, needed_by
from flappy.compiler.tracing.call_log import CallLog
from flappy.games import Game
from flappy.games.interfaces import LookUp

# What a kernel reads besides the state's fields and the genes. No field can have such a name.
SEEDS, FAULT, MEMORY = "courses.seeds", "kernel.fault", "policy.memory"
# Tables with a row for each course, or for each individual.
SCRIPT, LISTED, TERMS = "courses.script", "policy.actions", "policy.terms"
NOT_FINITE, UNKNOWN_CAUSE = "not finite", "unknown cause"  # two faults that the engines word

Place = tuple[str, int]  # a column's name, and an index into it


class Column(NamedTuple):
    """Numbers that an episode brings into its lane."""

    name: str
    dtype: str
    size: int = 1
    owner: Literal["episode", "course", "individual"] = "episode"
    bits: tuple[int, ...] | None = None  # the shape of the bools that its words hold
    in_place: bool = False  # a step touches so little of it that it stays in its tensor


@dataclass(frozen=True)
class Step:
    columns: list[Column]
    tables: dict[str, np.ndarray | None]  # None for those that come with the courses or the policy
    # The new values of an episode's columns: at fixed places, at (index, value)s, or as arrays.
    updates: dict[Place, Value]
    patches: dict[str, list[tuple[Value, Value]]]
    rewrites: dict[str, Value]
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
    def changed(self) -> set[str]:
        """The columns that it writes."""
        return {*(name for name, _ in self.updates), *self.patches, *self.rewrites}

    @property
    def results(self) -> list[Value]:
        patched = (value for pairs in self.patches.values() for pair in pairs for value in pair)
        return [*self.actions, *self.updates.values(), *patched, *self.rewrites.values()]

    @functools.cached_property
    def digest(self) -> str:
        """Of its code, which doesn't depend on the numbers in its tables."""
        patched = {name: len(pairs) for name, pairs in self.patches.items()}
        tables = {name: None if t is None else len(t) for name, t in self.tables.items()}
        form = (self.columns, tables, [*self.updates], patched, [*self.rewrites])
        return hashlib.sha256(f"{form}{listing(self.results)}".encode()).hexdigest()[:32]

    def plays_as(self, other: "Step") -> bool:
        return self is other or (self.digest, self._numbers) == (other.digest, other._numbers)

    @property
    def _numbers(self) -> list[bytes]:
        return [table.tobytes() for table in self.tables.values() if table is not None]

    @functools.cached_property
    def values(self) -> list[Value]:
        return everything_in(self.results)

    @functools.cached_property
    def loops(self) -> list[Loop]:
        return [value.detail for value in self.values if value.op == "loop"]

    @functools.cached_property
    def operations(self) -> int:
        """How long its code is."""
        return sum(bool(value.args) for value in self.values)

    @functools.cached_property
    def cost(self) -> int:
        """About how many multiply-adds it takes."""
        copies = sum(array.size for array in self.rewrites.values())
        return copies + sum(map(ordering.cost, needed_by(self.results)))


def listed_dtype(game: Game) -> str:
    if game.action_bounds:
        return F32
    return "uint8" if len(game.actions) <= 256 else I32
