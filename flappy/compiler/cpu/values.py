"""A scalar program as LLVM instructions on vectors. What all lanes share stays a scalar."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from flappy.compiler.cpu.builder import IN_LANE, INT64, Builder, is_vector
from flappy.compiler.cpu.instructions import instruction
from flappy.compiler.cpu.memory import InLanes, Memory
from flappy.compiler.scalar.arithmetic import without_offset
from flappy.compiler.scalar.program import BOOL, GENES, Value
from flappy.compiler.scalar.schedule import Branch
from flappy.compiler.step import Place


class Emitter:
    """Emits the step, or the body of one loop, whose `outer` has all that it takes from outside."""

    def __init__(
        self,
        builder: Builder,
        memory: Memory,
        emit_loop: Callable[["Emitter", Value], dict[int, Any]],
        outer: "Emitter | None" = None,
    ) -> None:
        self.b, self.memory, self._emit_loop, self._outer = builder, memory, emit_loop, outer
        self.known: dict[Value, Any] = {}  # a vector, a scalar, an array, or a loop's results
        self.active: Any = outer and outer.active  # the lanes in this loop; None for all in use
        self._placed, self._state_bytes = set[tuple[int, int]](), builder.memory_bytes
        # Values that are read from a column when needed, or from a copy of it so many bytes on.
        self._stored: dict[Value, tuple[Place, Any]] = {}

    def inner(self, known: dict[Value, Any]) -> "Emitter":
        emitter = Emitter(self.b, self.memory, self._emit_loop, self)
        emitter.known |= known
        return emitter

    def get(self, value: Value) -> Any:
        """As a vector, unless the builder is working on single numbers."""
        found = self.find(value)
        return found if value.size or is_vector(found) else self.b.repeated(found, value.type)

    def find(self, value: Value) -> Any:
        if value.is_constant:
            return IN_LANE[value.type](-value.detail if value.type == BOOL else value.detail)
        if home := self.home(value):
            return self.b.load_afresh(self.address(home[0], value.type, home[1]))
        if value in self.known:
            return self.known[value]
        if self._outer:
            return self._outer.find(value)
        if value.op == "input":
            return self.memory.read(self.memory.named[value.detail[0]], value.detail[1])
        return self.memory.named[value.detail]

    def home(self, value: Value | None) -> tuple[Place, Any] | None:
        if value and value.op == "input" and not self._outer:
            in_lanes = isinstance(self.memory.named[value.detail[0]], InLanes)
            return (value.detail, 0) if in_lanes else None
        return self._stored.get(value)  # type: ignore[arg-type]

    def address(self, place: Place, type: str, distance: Any = 0) -> Any:
        name, index = place
        return self.b.place(self.memory.named[name][0], type, index, distance=distance)

    def index(self, array: Any, index: Value) -> tuple[Any, Any, bool]:
        """The array, the index and whether it is surely in range, as `Memory` takes them.

        Only an index that all lanes share is sure, since an idle lane may hold anything.
        """
        if not index.uniform or not index.within(0, _length(array) - 1):
            return array, self.find(index), False
        if index.is_constant or not isinstance(array, InLanes):
            return array, index.detail if isinstance(array, InLanes) else self.find(index), True
        start, offset = without_offset(index)  # which an instruction's address can take in
        if not self._has(start):
            return array, self.find(index), True
        moved = array._replace(offset=array.offset + offset * self.b.vector_bytes(array.type))
        return moved, self.find(start), True

    def _has(self, value: Value) -> bool:
        """In this very block, since what was computed earlier may have been skipped."""
        return value.op == "counter" or (
            value in self.known and self.known[value].parent is self.b.block
        )

    def emit(self, items: Sequence[Value | Branch]) -> None:
        for _ in self.emitting(items):
            pass

    def emitting(self, items: Sequence[Value | Branch]) -> Iterator[int]:
        """Emit the items, and yield the position of each when it is done."""
        rows = [item for item in items if isinstance(item, Value) and item.op == "array"]
        arrays = {row: self.memory.new(row.type, row.size) for row in rows}
        places = defaultdict(list)  # an element is stored at once, to free its registers
        for row, array in arrays.items():
            for index, element in enumerate(row.args):
                places[element].append((array, index))
        for position, item in enumerate(items):
            if isinstance(item, Branch):
                self._branch(item)
            elif item in arrays:
                self.known[item] = arrays[item]
                for index, element in enumerate(item.args):
                    self._place(element, arrays[item], index)
            else:
                with self.b.singly(item.uniform):
                    self.known[item] = self._operation(item)
                for array, index in places.get(item, ()):
                    self._place(item, array, index)
            yield position

    def _place(self, element: Value, array: InLanes, index: int) -> None:
        if (array.offset, index) not in self._placed:
            self.memory.write(array, index, self.get(element))
            self._placed.add((array.offset, index))

    def _operation(self, value: Value) -> Any:
        match value.op:
            case "loop":
                return self._emit_loop(self, value)
            case "result":
                return self.find(value.args[0])[value.detail]
            case "checked":
                return self.get(value.args[0])
            case "element":
                return self.memory.read(*self.index(self.find(value.args[0]), value.args[1]))
            case "load":
                return self.memory.read(
                    *self.index(self.memory.named[value.detail[0]], value.args[0])
                )
        return instruction(self.b, value, *map(self.get, value.args))

    def _branch(self, branch: Branch) -> None:
        """What a skipped branch leaves as it is in a column is neither loaded nor stored.

        The branch writes such results into a copy of the columns, and later code reads whichever
        of the two is current. For `x = where(due, new, x)`, `x` is then at its column's address
        plus a `distance`, which is 0 unless the branch was taken. Only if it was is `x` copied
        back, at the end of the step.
        """
        b, (condition, holds) = self.b, branch.literal
        mask = self.find(condition)
        needed = b.in_any_lane(mask if holds else b.not_(mask))
        homes: dict[Place, tuple[Value, Any]] = {}
        if_skipped = {}
        for value, other in branch.results.items():
            if value.size or value.op == "loop":
                continue
            home = None if value.uniform else self.home(other)
            if home and home[0] not in homes and home[0][0] != GENES:
                homes[home[0]] = value, home[1]
            else:
                with b.singly(value.uniform):
                    if_skipped[value] = self.get(other) if other else b.vector(value.type)(None)
        before, copy = b.block, b.allocate_bytes(self._state_bytes if homes else 0)
        with b.if_then(needed, likely=False):
            self.emit(branch.body)
            for place, (value, _) in homes.items():
                b.store(self.get(value), self.address(place, value.type, copy), align=16)
            computed = {v: self.find(v) if v.uniform else self.get(v) for v in if_skipped}
            inside = b.block

        def either(skipped: Any, taken: Any) -> Any:
            phi = b.phi(taken.type)
            phi.add_incoming(INT64(skipped) if isinstance(skipped, int) else skipped, before)
            phi.add_incoming(taken, inside)
            return phi

        distances = functools.cache(lambda distance: either(distance, INT64(copy)))
        self._stored |= {
            value: (place, distances(distance)) for place, (value, distance) in homes.items()
        }
        for value, skipped in if_skipped.items():
            self.known[value] = either(skipped, computed[value])
            self._stored.pop(value, None)


def _length(array: Any) -> int:
    """0 for a table whose length only the kernel knows."""
    return array.size if isinstance(array.size, int) else 0
