"""Finding a formula for a tensor of whole numbers, such as the places that a view reads."""

import functools
from collections.abc import Callable

import numpy as np

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar.lookup import table_reader
from flappy.compiler.scalar.loops import Point, affine, flattened
from flappy.compiler.scalar.program import Program, Value

Formula = Callable[[Point], Value]


def fitted(program: Program, numbers: np.ndarray, wanted: np.ndarray | bool = True) -> Formula:
    """Make a function that gives `numbers[point]` wherever `wanted` is true.

    Slices, transposes and windows give a sum with a term for each axis, and mostly each term is a
    multiple of its index. Whatever follows no such rule is looked up in a table.
    """
    numbers = np.asarray(numbers)
    wanted = np.broadcast_to(wanted, numbers.shape)
    origin = np.unravel_index(np.argmax(wanted), numbers.shape)
    first = int(numbers[origin])
    offset, slopes, tables = first, [0] * numbers.ndim, {}
    total = np.full([1] * numbers.ndim, first)
    for axis, size in enumerate(numbers.shape):
        line: tuple = (*origin[:axis], slice(None), *origin[axis + 1 :])
        term, known = (numbers[line] - first) * wanted[line], wanted[line]
        distances, last = np.arange(size) - origin[axis], np.flatnonzero(known)[-1]
        slope = int(term[last] // max(1, distances[last]))
        if (term == slope * distances)[known].all():
            term, slopes[axis] = slope * distances, slope
            offset -= slope * int(origin[axis])
        else:
            tables[axis] = term
        total = total + term.reshape(-1, *[1] * (numbers.ndim - axis - 1))
    if not (total == numbers)[wanted].all():
        return _looked_up(program, numbers)
    readers = {axis: table_reader(program, term) for axis, term in tables.items()}

    def formula(point: Point) -> Value:
        terms = [readers[axis](i) if axis in readers else i for axis, i in enumerate(point)]
        factors = [1 if axis in readers else slope for axis, slope in enumerate(slopes)]
        return affine(tuple(terms), factors, offset) if point else program.integer(offset)

    return functools.cache(formula)


def _looked_up(program: Program, numbers: np.ndarray) -> Formula:
    """The table leaves out the axes along which nothing changes."""
    for axis in range(numbers.ndim):
        if (numbers == (first := numbers.take([0], axis))).all():
            numbers = first
    read = table_reader(program, numbers.ravel())

    def formula(point: Point) -> Value:
        kept = (a.mul(index, size > 1) for index, size in zip(point, numbers.shape, strict=True))
        return read(flattened(tuple(kept), numbers.shape))

    return formula
