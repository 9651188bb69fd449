"""Choosing one of several numbers by an index that is known only in play."""

import functools
import hashlib
from collections.abc import Callable, Sequence

import numpy as np

from flappy.compiler.scalar.arithmetic import cast, chooses_constants, convert, equal, select
from flappy.compiler.scalar.program import I32, I64, LIMITS, Program, Value, held_as

_SHORT_TABLE, _SHORT_ROW = 4, 16  # up to here, comparing with each index is quicker than memory


def load(table: str, dtype: str, index: Value, bounds: tuple | None = None) -> Value:
    """An entry of one of the kernel's tables. The kernel never reads past a table's end."""
    bounds = bounds or LIMITS[dtype]
    return index.program.make("load", held_as(dtype), (cast(index, I32),), (table, dtype), bounds)


def table_reader(program: Program, table: np.ndarray) -> Callable[[Value], Value]:
    """Make a function that gives `table[index]`, for constants [N]."""
    low, high = table.min().item(), table.max().item()
    if table.dtype == np.int64 and LIMITS[I32][0] <= low and high <= LIMITS[I32][1]:
        table = table.astype(np.int32)
    if len(table) <= _SHORT_TABLE or low == high:
        numbers, type = table.tolist() if low != high else [low], held_as(table.dtype.name)
        return functools.partial(from_row, [program.constant(n, type) for n in numbers])
    name = hashlib.sha256(table.dtype.name.encode() + table.tobytes()).hexdigest()[:16]
    program.tables[name] = table.copy()
    return functools.partial(load, name, table.dtype.name, bounds=(low, high))


def array(row: Sequence[Value]) -> Value:
    """Values of one kind, side by side in memory."""
    type = I64 if any(value.type == I64 for value in row) else row[0].type
    bounds = (min(value.low for value in row), max(value.high for value in row))
    return row[0].program.make("array", type, tuple(convert(v, type) for v in row), None, bounds)


def element(values: Value, index: Value) -> Value:
    """Of an `array`, or of a layer's outputs."""
    bounds = (values.low, values.high)
    return values.program.make("element", values.type, (values, cast(index, I32)), None, bounds)


def from_row(row: Sequence[Value], index: Value) -> Value:
    """`row[index]`. An index out of range gives any one of them."""
    if chooses_constants(index, _SHORT_TABLE):
        return select(index.args[0], *(from_row(row, side) for side in index.args[1:]))
    first, last = (min(max(end, 0), len(row) - 1) for end in (index.low, index.high))
    if last - first >= _SHORT_ROW:
        return element(array(row), index)
    chosen = row[last]
    for place in range(last - 1, first - 1, -1):
        chosen = select(equal(index, place), row[place], chosen)
    return chosen
