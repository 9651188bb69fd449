"""Tables that come with the courses or the policy, in which each episode has a row."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import lookup
from flappy.compiler.scalar.program import F32, I32, Value
from flappy.compiler.tracing.lazy import mapped
from flappy.compiler.tracing.trace import Trace, unseen
from flappy.games import Courses


def row_entry(table: str, dtype: str, column: Value, otherwise: int | None) -> Value:
    """From the episode's own row of a table, or `otherwise` if it may be past an end of the row."""
    start, length = (column.program.input((f"{table} row", i), I32, (0, 2**30)) for i in (0, 1))
    entry = lookup.load(table, dtype, a.add(start, column))
    inside = a.bitwise_and(a.less(column, length), a.at_most(0, column))
    return entry if otherwise is None else a.select(inside, entry, otherwise)


def row_reader(
    trace: Trace, table: str, dtype: str, otherwise: int | None
) -> Callable[[Tensor], Tensor]:
    """`row_entry` for traced tensors."""

    @torch.overrides.wrap_torch_function(lambda columns: (columns,))
    def entry(columns: Tensor) -> Tensor:
        raise NotImplementedError("it is only ever traced")

    @unseen()
    def stand_in(trace: Trace, columns: Tensor) -> Tensor:
        values = mapped(lambda at: row_entry(table, dtype, at, otherwise), trace.traced(columns))
        return trace.tensor(values, torch.float32 if dtype == F32 else torch.int64)

    trace.stand_ins[entry] = stand_in
    return entry


@dataclass(frozen=True)
class OneCourse(Courses):
    """The traced episode's course. Its seed and script are inputs, so any course can be played."""

    entry: Callable[[Tensor], Tensor]

    def scripted_draw(self, course: Tensor, counter: Tensor) -> Tensor:
        return self.entry(counter + 0 * course)

    def to(self, device: torch.device) -> Courses:
        return self
