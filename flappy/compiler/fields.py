"""An episode's tensors as the kernel's columns, and what a step must write into those."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import lookup
from flappy.compiler.scalar.listing import everything_in
from flappy.compiler.scalar.program import BOOL, GENES, I32, I64, Program, Value, held_as
from flappy.compiler.scalar.words import BITS
from flappy.compiler.step import Column, Place
from flappy.compiler.tracing import bits
from flappy.compiler.tracing.lazy import FEW, as_patch
from flappy.compiler.tracing.traced import Stored, Traced

_MOST_BITS = 2048  # in a field; to change one cell of it, a step goes through all its words
_MOST_UPDATES = 512  # numbers of one field that are written one by one
_MOST_PATCHES = 64
_SELDOM = 4  # a field stays in place if a step touches less than one in so many of its numbers


class Fields:
    def __init__(self, program: Program) -> None:
        self._program, self.columns = program, dict[str, Column]()
        self.old: dict[str, Traced] = {}  # as a step finds them
        self.updates: dict[Place, Value] = {}
        self.patches: dict[str, list[tuple[Value, Value]]] = {}
        self.rewrites: dict[str, Value] = {}

    def add(self, column: Column, shape: Sequence[int], bounds: tuple | None = None) -> Traced:
        program, (name, dtype, *_), size = self._program, column, math.prod(shape)
        if size <= program.unrolled and name != GENES:
            inputs = [program.input((name, i), dtype, bounds) for i in range(size)]
            tensor = Traced.of(program, inputs)
        elif dtype == BOOL and size <= _MOST_BITS:
            places = bits.layout(shape)
            size = int(places.max()) // BITS + 1
            array, column = program.column(name, I64, size), Column(name, I64, bits=tuple(shape))
            tensor = bits.unpacked(_elements(array), places, array)
        else:
            tensor = Stored(program.column(name, dtype, size)).whole()
        self.columns[name], self.old[name] = column._replace(size=size), tensor.reshape(shape)
        return self.old[name]

    def write(self, name: str, new: Traced) -> None:
        """Note as few stores as will make the field `new`."""
        column, old = self.columns[name], self.old[name].reshape([-1])
        if column.bits:
            words = bits.packed(new, bits.layout(column.bits))
            olds = _elements(self._program.column(name, I64, column.size))
            self._update(column, {i: word for i, word in enumerate(words) if word is not olds[i]})
            return
        flat = new.reshape([-1])
        base, places = as_patch(flat)
        differing = np.flatnonzero(base.labels != old.labels)
        one_by_one = len(differing) <= (FEW if base[differing].in_loops else _MOST_UPDATES)
        if column.size <= self._program.unrolled or (one_by_one and not places):
            changed = np.flatnonzero(flat.labels != old.labels)
            self._update(column, dict(zip(changed.tolist(), flat[changed].values(), strict=True)))
        elif one_by_one and len(differing) + len(places) <= _MOST_PATCHES:
            indices = [*map(self._program.integer, differing.tolist()), *places]
            pairs = zip(indices, flat.at([(i,) for i in indices]), strict=True)
            type = held_as(column.dtype)
            self.patches[name] = [(a.cast(i, I32), a.convert(value, type)) for i, value in pairs]
        else:
            self.rewrites[name] = new.array()

    def _update(self, column: Column, values: dict[int, Value]) -> None:
        """Memory holds each as its column's type, however small its range has turned out."""
        for index, value in values.items():
            self.updates[column.name, index] = a.convert(value, held_as(column.dtype))

    @property
    def results(self) -> list[Value]:
        patched = (value for pairs in self.patches.values() for pair in pairs for value in pair)
        return [*self.updates.values(), *patched, *self.rewrites.values()]

    def leave_in_place(self, results: list[Value]) -> None:
        """Mark the large fields of which a step touches only a little."""
        touched = _reads(results) + Counter(name for name, _ in self.updates)
        for name, column in self.columns.items():
            is_large = column.owner == "episode" and column.size > 2 * self._program.unrolled
            count = touched[name] + len(self.patches.get(name, ()))
            if is_large and name not in self.rewrites and count * _SELDOM < column.size:
                self.columns[name] = column._replace(in_place=True)
                for place in [place for place in self.updates if place[0] == name]:
                    patch = self._program.integer(place[1]), self.updates.pop(place)
                    self.patches.setdefault(name, []).append(patch)


def _reads(results: list[Value]) -> Counter[str]:
    """About how many numbers a step reads of each column."""
    values, reads = everything_in(results), Counter[str]()
    loops = [value.detail for value in values if value.op == "loop"]
    rounds = {loop.counter: loop.rounds for loop in loops if not loop.conditional}
    for value in values:
        if value.op == "input":
            reads[value.detail[0]] += 1
        elif value.op == "element" and value.args[0].op == "column":
            reads[value.args[0].detail] += math.prod(rounds.get(v, 1) for v in value.free)
    return reads


def _elements(array: Value) -> list[Value]:
    return [lookup.element(array, array.program.integer(i)) for i in range(array.size)]
