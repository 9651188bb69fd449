"""Choosing one of several numbers by an index that is known only in play.

The program's constant tables are inputs of the kernel, so that new numbers need no new code. All
those of one dtype lie end to end.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from flappy.compiler.scalar.arithmetic import add, cast, chooses_constants, convert, equal, select
from flappy.compiler.scalar.program import I32, I64, LIMITS, Program, Value, held_as

_SHORT_TABLE, _SHORT_ROW = 4, 16  # up to here, comparing with each index is quicker than memory


def load(table: str, dtype: str, index: Value, bounds: tuple | None = None) -> Value:
    """An entry of one of the kernel's tables. The kernel never reads past a table's end."""
    bounds = bounds or LIMITS[dtype]
    return index.program.make("load", held_as(dtype), (cast(index, I32),), (table, dtype), bounds)


def table_reader(
    program: Program, table: np.ndarray, bounds: tuple | None = None
) -> Callable[[Value], Value]:
    """Make a function that gives `table[index]`, for constants [N] within these bounds."""
    low, high = table.min().item(), table.max().item()
    if len(table) <= _SHORT_TABLE or table.tobytes() == table[:1].tobytes() * len(table):
        type = held_as(table.dtype.name)
        number = program.integer if type == I64 else functools.partial(program.constant, type=type)
        return functools.partial(from_row, [*map(number, table[:_SHORT_TABLE].tolist())])
    low, high = bounds or (low, high)
    if table.dtype == np.int64 and LIMITS[I32][0] <= low and high <= LIMITS[I32][1]:
        table = table.astype(np.int32)
    dtype = table.dtype.name
    others = program.tables.setdefault(name := f"constants.{dtype}", {})
    end = sum(len(other) for _, other in others.values())
    start, _ = others.setdefault(table.tobytes(), (end, table.copy()))
    return lambda index: load(name, dtype, add(index, start), (low, high))


def constant_tables(program: Program) -> dict[str, np.ndarray]:
    """What `table_reader`'s functions load from."""
    return {
        name: np.concatenate([table for _, table in tables.values()])
        for name, tables in program.tables.items()
    }


def array(row: Sequence[Value]) -> Value:
    """Values of one kind, side by side in memory."""
    type = I64 if any(value.type == I64 for value in row) else row[0].type
    bounds = (min(value.low for value in row), max(value.high for value in row))
    elements = tuple(convert(value, type) for value in row)
    return row[0].program.make("array", type, elements, None, bounds, len(row))


def element(values: Value, index: Value) -> Value:
    """Of an array. An index out of range gives any one of them."""
    program, bounds = values.program, (values.low, values.high)
    if index.is_constant and index.within(0, values.size - 1):
        if values.op == "column":
            return program.make("input", values.type, (), (values.detail, index.detail), bounds)
        if values.op == "array":
            return values.args[index.detail]
    return program.make("element", values.type, (values, cast(index, I32)), None, bounds)


def from_row(row: Sequence[Value], index: Value) -> Value:
    """`row[index]`. An index out of range gives any one of them."""
    if chooses_constants(index, _SHORT_TABLE):
        return select(index.args[0], *(from_row(row, side) for side in index.args[1:]))
    first, last = (min(max(end, 0), len(row) - 1) for end in (index.low, index.high))
    one_load = index.uniform and last > first and not all(value.uniform for value in row)
    if last - first >= _SHORT_ROW or one_load:
        return element(array(row), index)
    chosen = row[last]
    for place in range(last - 1, first - 1, -1):
        chosen = select(equal(index, place), row[place], chosen)
    return chosen
