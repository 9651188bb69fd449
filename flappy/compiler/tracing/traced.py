"""A traced tensor: for each of its numbers, a *label* that says where that number comes from.

A label names a Value, or a place in a *source*, which stands for many numbers at once. Slicing,
padding, joining and transposing only move labels about, so they cost nothing in the kernel. When a
loop reads the tensor, positions.py finds the formula that the labels have come to follow.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import lookup, loops
from flappy.compiler.scalar.loops import Point
from flappy.compiler.scalar.program import BOOL, I64, LIMITS, Program, Value, held_as
from flappy.compiler.tracing.positions import Formula, fitted

Values = np.ndarray  # of Value objects, in a tensor's shape

SOURCE_SHIFT = 32  # a label is a source's number, and in its low bits a place; or a Value's number
_PLACE = 2**SOURCE_SHIFT - 1
_FEW_INTEGERS, _KEPT_IN_ORDER = 16, 64


class Source(ABC):
    """Numbers that can be read at any point of `shape`."""

    in_loops = False  # what is computed from them is best computed in loops too
    stored: "Stored | None" = None  # the same numbers, once they are in memory
    as_words: Any = None  # for bools, once bits.py has packed them

    def __init__(self, program: Program, shape: Sequence[int]) -> None:
        self.program, self.shape, self._number = program, tuple(shape), len(program.sources)
        program.sources.append(self)

    @abstractmethod
    def at(self, points: list[Point]) -> list[Value]:
        """Several at once, so that their sums can share a loop."""

    @property
    def together(self) -> int:
        """How many of its numbers a loop should take in each round."""
        return 4

    def labels(self, places: np.ndarray) -> np.ndarray:
        return places + (self._number << SOURCE_SHIFT)

    def whole(self) -> "Traced":
        places = np.arange(math.prod(self.shape)).reshape(self.shape)
        return Traced(self.program, self.labels(places))


class Stored(Source):
    """An array in memory."""

    def __init__(self, array: Value) -> None:
        super().__init__(array.program, [array.size])
        self.array, self.in_loops = array, array.op not in ("column", "array")

    def at(self, points: list[Point]) -> list[Value]:
        return [lookup.element(self.array, index) for (index,) in points]


class Table(Source):
    """Constants. Their bounds are taken loosely, so that other numbers give the same code."""

    def __init__(self, program: Program, numbers: np.ndarray) -> None:
        super().__init__(program, [numbers.size])
        self.numbers, dtype = numbers.flatten(), numbers.dtype.name
        low, high = numbers.min().item(), numbers.max().item()
        if numbers.dtype.kind == "f":
            fits = low >= -(2**16) and high <= 2**16
            low, high = (-(2**16), 2**16) if fits else LIMITS[dtype]
        elif dtype != BOOL and high - low > _FEW_INTEGERS:
            reach = 2 ** max(high, ~low).bit_length()
            low, high = (-reach if low < 0 else 0), reach - 1
        self._bounds = low, high
        self._read: Callable[[Value], Value] | None = None

    def at(self, points: list[Point]) -> list[Value]:
        self._read = self._read or lookup.table_reader(self.program, self.numbers, self._bounds)
        return [self._read(index) for (index,) in points]


class _Row(Source):
    """Values that were computed one by one, for a loop to read."""

    def __init__(self, values: list[Value]) -> None:
        super().__init__(values[0].program, [len(values)])
        self._values = values

    def at(self, points: list[Point]) -> list[Value]:
        values = self._values
        if len(values) > 1 and all(value.is_constant for value in values):
            table = np.array([value.detail for value in values], loops.common_form(values)[0])
            return [lookup.table_reader(self.program, table)(index) for (index,) in points]
        return [lookup.from_row(values, index) for (index,) in points]


class _Part(NamedTuple):
    """The numbers of a tensor that come from one source."""

    source: Source
    axes: list[Formula]  # give the point in the source
    includes: Formula | None  # gives 1 for those numbers; None for all that no later part has


class Traced:
    def __init__(self, program: Program, labels: np.ndarray) -> None:
        self.program, self.labels = program, np.asarray(labels)
        self.shape, self.size = self.labels.shape, self.labels.size
        self._plans: dict[tuple, list[_Part]] = {}

    @staticmethod
    def of(program: Program, values: Any) -> "Traced":
        """From Values, in any shape."""
        values = np.asarray(values, object)
        numbers = np.fromiter((value.number for value in values.flat), np.int64, values.size)
        return Traced(program, numbers.reshape(values.shape))

    @staticmethod
    def constant(program: Program, numbers: np.ndarray) -> "Traced":
        """As Values, one for each number."""
        type = held_as(numbers.dtype.name)
        values = [
            program.integer(number) if type == I64 else program.constant(number, type)
            for number in numbers.ravel().tolist()
        ]
        return Traced.of(program, values).reshape(numbers.shape)

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Traced":
        """The same numbers, rearranged as the function rearranges an array."""
        return Traced(self.program, move(self.labels))

    def reshape(self, shape: Sequence[int]) -> "Traced":
        return Traced(self.program, self.labels.reshape(shape))

    def broadcast(self, shape: Sequence[int]) -> "Traced":
        return Traced(self.program, np.broadcast_to(self.labels, shape))

    def split(self, size: int) -> "Traced":
        """With its last axis as two, of which the second has this size."""
        return self.reshape([*self.shape[:-1], -1, size])

    def __getitem__(self, index: Any) -> "Traced":
        return Traced(self.program, self.labels[index])

    def equals(self, other: "Traced") -> bool:
        return np.array_equal(self.labels, other.labels)

    def parts(self) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        """Each source, or None for single Values; a mask of its numbers; and their places in it."""
        numbers, places = self.labels >> SOURCE_SHIFT, self.labels & _PLACE
        for number in self._source_numbers():
            yield self.program.sources[number], numbers == number, places

    def sources(self) -> list[Any]:
        return [self.program.sources[number] for number in self._source_numbers()]

    def _source_numbers(self) -> list[int]:
        if self.is_unrolled:
            return [0]
        first, last = (int(end) >> SOURCE_SHIFT for end in (self.labels.min(), self.labels.max()))
        return [first] if first == last else np.unique(self.labels >> SOURCE_SHIFT).tolist()

    @functools.cached_property
    def is_unrolled(self) -> bool:
        """Whether each of its numbers is a Value already."""
        return not self.size or bool(self.labels.max() <= _PLACE)

    @property
    def in_loops(self) -> bool:
        return any(source and source.in_loops for source in self.sources())

    def values(self) -> Values:
        """Every number as a Value of its own."""
        program, values = self.program, np.empty(self.shape, object)
        if self.is_unrolled:
            values.flat[:] = [program.values[number] for number in self.labels.ravel().tolist()]
            return values
        for source, mask, places in self.parts():
            if source is None:
                values[mask] = [program.values[number] for number in places[mask].tolist()]
            else:
                indices = zip(*np.unravel_index(places[mask], source.shape), strict=True)
                values[mask] = source.at(
                    [tuple(program.integer(int(n)) for n in i) for i in indices]
                )
        return values

    def item(self) -> Value:
        return self.values().item()

    def at(self, points: list[Point]) -> list[Value]:
        """The numbers at these points. One that is out of range gives any number."""
        wanted: dict[Source, dict[Point, Any]] = defaultdict(dict)
        choices = []
        for point in points:
            free = tuple(i for i, n in zip(point, self.shape, strict=True) if _is_free(i, n))
            parts = [(part, tuple(axis(free) for axis in part.axes)) for part in self._plan(point)]
            choices.append((free, parts))
            for part, there in parts:
                wanted[part.source][there] = None
        for source, found in wanted.items():
            found.update(zip(found, source.at(list(found)), strict=True))

        def chosen(free: Point, parts: list[tuple[_Part, Point]]) -> Value:
            value, *others = (wanted[part.source][there] for part, there in parts)
            for (part, _), other in zip(parts[1:], others, strict=True):
                assert part.includes
                value = a.select(a.cast(part.includes(free), BOOL), other, value)
            return value

        return [chosen(*choice) for choice in choices]

    def _plan(self, point: Point) -> list[_Part]:
        """How to read what is left of the tensor, once the point's constant indices are taken."""
        fixed = tuple(
            None if _is_free(index, size) else min(max(index.low, 0), size - 1)
            for index, size in zip(point, self.shape, strict=True)
        )
        if fixed not in self._plans:
            rest = self[(*(slice(None) if i is None else i for i in fixed), ...)]
            self._plans[fixed] = [rest._part(n, *part) for n, part in enumerate(rest.parts())]
        return self._plans[fixed]

    def _part(self, number: int, source: Any, mask: np.ndarray, places: np.ndarray) -> _Part:
        program = self.program
        if source is None:
            numbers = places[mask].tolist()
            distinct = {number: n for n, number in enumerate(dict.fromkeys(numbers))}
            repeats = len(distinct) == 1 or len(numbers) > _KEPT_IN_ORDER
            source = _Row([program.values[n] for n in (distinct if repeats else numbers)])
            places = np.zeros(self.shape, np.int64)
            places[mask] = [distinct[n] for n in numbers] if repeats else range(len(numbers))
        source = source.stored or source
        indices = np.unravel_index(np.where(mask, places, 0), source.shape)
        axes = [fitted(program, index, mask) for index in indices]
        return _Part(source, axes, fitted(program, mask * 1) if number else None)

    def in_memory(self) -> "Traced":
        """The same numbers, in their order, from one source."""
        return Stored(self.array()).whole().reshape(self.shape)

    def array(self) -> Value:
        """The numbers in a new array, in their order."""
        if self.size <= 3 * self.program.unrolled and not self.in_loops:
            return lookup.array(list(self.values().flat))
        together = max(source.together if source else 1 for source in self.sources())
        return loops.run(loops.filling(self.program, self.shape, self.at, together))[-1]


def _is_free(index: Value, size: int) -> bool:
    return size > 1 and not index.is_constant
