"""A scalar program as LLVM instructions on vectors."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir

from flappy.compiler.cpu.builder import BYTE, IN_LANE, INT64, Builder
from flappy.compiler.cpu.gather import Gatherer
from flappy.compiler.cpu.layers import LayerWriter
from flappy.compiler.cpu.stores import Place, copying_order, early_stores
from flappy.compiler.networks import GENES, TOTAL
from flappy.compiler.scalar.program import BOOL, F32, F64, I32, I64, LIBRARY_CALLS, Value
from flappy.compiler.scalar.schedule import Branch, schedule

_INSTRUCTIONS = {"and": "and_", "or": "or_", "xor": "xor", "not": "not_", "div": "fdiv"}
_INTRINSICS = {"fma": "fmuladd", "abs": "fabs", "round": "rint"}
_INTRINSICS |= {op: op for op in ("sqrt", "floor", "ceil", "trunc")}
_COMPARISONS = {"eq": "==", "lt": "<", "le": "<="}
_BITS = {I32: 32, I64: 64, F32: 32, F64: 64}


class Emitter:
    def __init__(self, builder: Builder, columns: dict[str, int], tables: dict[str, tuple]) -> None:
        """`columns` are offsets into working memory, and `tables` are addresses and lengths."""
        self._b, self._columns, self._tables = builder, columns, tables
        self._gatherer, self._placed = Gatherer(builder), set[tuple[int, int]]()
        self._state_bytes = columns.get(GENES, builder.memory_bytes)  # the genes come last
        self._known: dict[Value, Any] = {}  # a vector, or the offset of an array

        # Values that are read from a column when needed, or from a copy of it so many bytes on.
        self._stored: dict[Value, tuple[Place, Any]] = {}

    def compute(self, results: Sequence[Value]) -> list[ir.Value]:
        self._emit(schedule(results))
        return [self._get(value) for value in results]

    def update(self, actions: Sequence[Value], updates: dict[Place, Value]) -> list[ir.Value]:
        """Compute the actions, and write the new values into their columns."""
        b, items, waiting = self._b, schedule([*actions, *updates.values()]), dict(updates)

        def store(place: Place, vector: Any = None) -> None:
            value = waiting.pop(place)
            b.store(vector or self._get(value), self._address(place, value.type), align=16)

        stores = early_stores(items, updates, actions)
        for position in self._emitting(items):
            for place in stores.get(position, ()):
                store(place)

        taken, rare = [*map(self._get, actions)], defaultdict(list)
        sources = {place: (self._home(value) or [None])[0] for place, value in waiting.items()}
        for place in [place for place, source in sources.items() if source == place]:
            rare[self._stored[waiting[place]][1]].append(place)
            del sources[place]
        order = copying_order(sources)
        circles = {place: self._get(waiting[place]) for place in sorted(sources.keys() - order)}
        for place in [*order, *circles]:
            store(place, circles.get(place))
        for distance, places in rare.items():
            with b.if_then(b.icmp_signed("!=", distance, INT64(0)), likely=False):
                for place in places:
                    store(place)
        return taken

    def _address(self, place: Place, type: str, distance: Any = 0) -> ir.Value:
        name, index = place
        return self._b.place(self._columns[name], type, index, distance=distance)

    def _home(self, value: Value | None) -> tuple[Place, Any] | None:
        if value and value.op == "input" and value not in self._known:
            return value.detail, 0
        return self._stored.get(value)  # type: ignore[arg-type]

    def _get(self, value: Value) -> Any:
        if value.is_constant:
            return self._b.repeated(value.detail, value.type)
        if home := self._home(value):
            return self._b.load_afresh(self._address(home[0], value.type, home[1]))
        return self._known[value]

    def _emit(self, items: Sequence[Value | Branch]) -> None:
        for _ in self._emitting(items):
            pass

    def _emitting(self, items: Sequence[Value | Branch]) -> Iterator[int]:
        """Emit the items, and yield the position of each when it is done."""
        arrays = [item for item in items if isinstance(item, Value) and item.op == "array"]
        self._known |= {a: self._columns[a.args[0].detail[0]] for a in arrays if _is_a_column(a)}
        offsets = {a: self._b.allocate(a.type, len(a.args)) for a in arrays if not _is_a_column(a)}
        places = defaultdict(list)  # an element is stored at once, to free its registers
        for array, offset in offsets.items():
            for index, element in enumerate(array.args):
                places[element].append((offset, index))
        for position, item in enumerate(items):
            if isinstance(item, Branch):
                self._branch(item)
            elif item in offsets:
                self._known[item] = self._array(item, offsets[item])
            elif item.op != "array":
                self._known[item] = self._operation(item, *map(self._get, item.args))
                for offset, index in places.get(item, ()):
                    self._place(item, offset, index)
            yield position

    def _branch(self, branch: Branch) -> None:
        """What a skipped branch leaves as it is in a column is neither loaded nor stored.

        The branch writes such results into a copy of the columns, and later code reads whichever
        of the two is current. For `x = where(due, new, x)`, `x` is then at its column's address
        plus a `distance`, which is 0 unless the branch was taken. Only if it was is `x` copied
        back, at the end of the step.
        """
        b, (condition, holds) = self._b, branch.literal
        mask = self._get(condition)
        needed = b.in_any_lane(mask if holds else b.not_(mask))
        homes: dict[Place, tuple[Value, Any]] = {}
        if_skipped = {}
        for value, other in branch.results.items():
            home = self._home(other)
            if home and home[0] not in homes and home[0][0] != GENES:
                homes[home[0]] = value, home[1]
            elif value.op not in ("array", "layer"):
                if_skipped[value] = self._get(other) if other else b.vector(value.type)(None)
        before, copy = b.block, b.allocate_bytes(self._state_bytes if homes else 0)
        with b.if_then(needed, likely=False):
            self._emit(branch.body)
            for place, (value, _) in homes.items():
                b.store(self._get(value), self._address(place, value.type, copy), align=16)
            computed, inside = {value: self._get(value) for value in if_skipped}, b.block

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
            self._known[value] = either(skipped, computed[value])
            self._stored.pop(value, None)

    def _operation(self, value: Value, *args: Any) -> Any:
        b, op, type = self._b, value.op, value.type
        if op in ("add", "sub", "mul"):
            return getattr(b, "f" * value.is_float + op)(*args)
        if op in _INSTRUCTIONS:
            return getattr(b, _INSTRUCTIONS[op])(*args)
        if op == "fma" and value.args[2].is_constant and b.on_arm:
            args = (*args[:2], b.fresh_copy(value.args[2].detail, type))
        if op in _INTRINSICS:
            return b.intrinsic(_INTRINSICS[op], type, *args)
        if op in _COMPARISONS:
            compare = b.fcmp_ordered if value.args[0].is_float else b.icmp_signed
            return b.sext(compare(_COMPARISONS[op], *args), b.vector(BOOL))
        if op in LIBRARY_CALLS:
            double = IN_LANE[F64]
            return b.lane_by_lane(double, lambda _, *x: b.function_call(op, double, *x), *args)
        return getattr(self, f"_{op}")(value, *args)

    def _select(self, value: Value, mask: Any, yes: Any, no: Any) -> Any:
        return self._b.select(self._b.icmp_signed("<", mask, mask.type(None)), yes, no)

    def _extreme(self, value: Value, x: Any, y: Any) -> Any:
        if not value.is_float:
            return self._b.intrinsic(f"s{value.op}", value.type, x, y)
        if self._b.on_arm:  # LLVM 15 can't compile these for x86, where the select is as good
            return self._b.intrinsic(f"{value.op}imum", value.type, x, y)
        beyond = self._b.fcmp_ordered(">" if value.op == "min" else "<", x, y)
        return self._b.select(beyond, y, x)

    _min = _max = _extreme

    def _shift(self, value: Value, x: Any, places: Any) -> Any:
        b = self._b
        places = b.and_(places, b.repeated(_BITS[value.type] - 1, value.type))
        return (b.shl if value.op == "shl" else b.ashr)(x, places)

    _shl = _shr = _shift

    def _quotient(self, value: Value, x: Any, y: Any) -> Any:
        if not value.args[1].is_constant:  # an idle lane may hold 0 or -1, which x86 would trap
            one, two = (self._b.repeated(n, value.type) for n in (1, 2))
            y = self._b.select(self._b.icmp_unsigned("<", self._b.add(y, one), two), one, y)
        return self._b.sdiv(x, y)

    def _convert(self, value: Value, x: Any) -> Any:
        source, wider = value.args[0], _BITS[value.type] > _BITS[value.args[0].type]
        if source.is_float != value.is_float:
            name = "sitofp" if value.is_float else "fptosi"
        else:
            name = (("trunc", "sext"), ("fptrunc", "fpext"))[value.is_float][wider]
        return getattr(self._b, name)(x, self._b.vector(value.type))

    def _checked(self, value: Value, x: Any, bad: Any) -> Any:
        return x

    def _bits(self, value: Value, x: Any) -> Any:
        return self._b.bitcast(x, self._b.vector(value.type))

    def _load(self, value: Value, index: Any) -> Any:
        name, dtype = value.detail
        address, length = self._tables[name]
        first = self._b.inttoptr(address, BYTE.as_pointer())
        return self._gatherer.gather(first, length, index, dtype, per_lane=False)

    def _array(self, value: Value, offset: int) -> int:
        """Store the elements that were computed elsewhere."""
        for index, element in enumerate(value.args):
            if (offset, index) not in self._placed:
                self._place(element, offset, index)
        return offset

    def _place(self, element: Value, offset: int, index: int) -> None:
        self._b.store(self._get(element), self._b.place(offset, element.type, index), align=16)
        self._placed.add((offset, index))

    def _element(self, value: Value, offset: int, index: Any) -> Any:
        b, (array, place) = self._b, value.args
        if place.is_constant:
            return b.load(b.place(offset, value.type, place.detail), align=16)
        first, dtype = b.place(offset, value.type), I32 if value.type == BOOL else value.type
        return self._gatherer.gather(first, len(array.args), index, dtype, per_lane=True)

    def _layer(self, value: Value, inputs: int) -> int:
        def activate(total: ir.Value) -> ir.Value:
            inner = Emitter(self._b, self._columns, self._tables)
            inner._known[value.program.input((TOTAL, 0), F32)] = total
            return inner.compute([value.detail.activation])[0]

        return LayerWriter(self._b, value.detail, self._columns[GENES], activate).write(inputs)


def _is_a_column(array: Value) -> bool:
    """Whether it lies in memory already, from the start of a column."""
    name = array.args[0].op == "input" and array.args[0].detail[0]
    return all(v.op == "input" and v.detail == (name, i) for i, v in enumerate(array.args))
