"""A large network's layer as loops. Each lane has its own weights."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from flappy.compiler.cpu.builder import INT64, Builder
from flappy.compiler.networks import Loop
from flappy.compiler.scalar.program import F32, needed_by

_SUMS = 64  # over all lanes, at once: enough to keep a core busy, and few enough for its registers
_UNROLLED_TAPS = 9
_LONG_SUM = 64  # taps; a layer with few outputs splits such a sum into several
_QUICK_ACTIVATION = 6  # values; a longer one gets a pass of its own, where it has the registers


class LayerWriter:
    def __init__(
        self, builder: Builder, layer: Loop, genes: int, activate: Callable[[Any], Any]
    ) -> None:
        self._b, self._layer, self._genes, self._activate = builder, layer, genes, activate
        self._tap_at, self._window_at = (
            _look_up(builder, n) for n in (layer.taps, layer.positions)
        )
        self._quick = len(needed_by([layer.activation])) <= _QUICK_ACTIVATION
        self._sums = max(4, _SUMS // builder.lanes)

    def write(self, inputs: int) -> int:
        """Compute the layer from the array at offset `inputs`, and give its outputs' offset."""
        b, layer = self._b, self._layer
        outputs = b.allocate(F32, layer.size)
        # In a block of units x positions, each weight and each input is read once for several sums.
        positions = min(len(layer.positions), max(2, self._sums // min(4, layer.units)))
        units = min(layer.units, self._sums // positions)

        def every_position(some_units: list[Any]) -> None:
            _in_blocks(
                b,
                len(layer.positions),
                positions,
                lambda some: self._block(inputs, outputs, some_units, some),
            )

        def activate_one(index: Any) -> None:
            place = b.place(outputs, F32, index)
            b.store(self._activate(b.load(place, align=16)), place, align=16)

        _in_blocks(b, layer.units, units, every_position)
        if not self._quick:
            b.loop(layer.size, activate_one, unrolled=self._sums // 2)
        return outputs

    def _block(self, inputs: int, outputs: int, units: list[Any], positions: list[Any]) -> None:
        b, layer, taps = self._b, self._layer, len(self._layer.taps)
        first = b.place(self._genes, F32, layer.start)
        rows = [b.at(first, b.mul(unit, INT64(taps))) for unit in units]
        windows = [b.place(inputs, F32, self._window_at(position)) for position in positions]
        pairs = [(unit, position) for unit in units for position in positions]

        def add_tap(tap: Any, *totals: Any) -> list[Any]:
            place = self._tap_at(tap)
            seen = [b.load(b.at(window, place), align=16) for window in windows]
            weights = [b.load(b.at(row, tap), align=16) for row in rows]
            terms = zip([(w, x) for w in weights for x in seen], totals, strict=True)
            return [b.intrinsic("fmuladd", F32, *factors, total) for factors, total in terms]

        biases = b.at(first, layer.units * taps)
        totals = [b.load(b.at(biases, unit), align=16) for unit, _ in pairs]
        parts = self._sums // 2 // len(pairs) if taps >= _LONG_SUM and not layer.in_order else 1
        for (unit, position), total in zip(
            pairs, self._summed(add_tap, totals, max(1, parts)), strict=True
        ):
            across = b.mul(position, INT64(layer.position_stride))
            index = b.add(b.mul(unit, INT64(layer.unit_stride)), across)
            result = self._activate(total) if self._quick else total
            b.store(result, b.place(outputs, F32, index), align=16)

    def _summed(self, add_tap: Callable[..., list], totals: list[Any], parts: int) -> Sequence[Any]:
        """Add every tap to the totals, by way of so many partial sums of each."""
        b, taps, count = self._b, len(self._layer.taps), len(totals)
        if parts == 1:
            return b.loop(taps, add_tap, totals, taps if taps <= _UNROLLED_TAPS else 2)

        def add_taps(number: Any, *partial: Any) -> list[Any]:
            tap = b.mul(number, INT64(parts))
            shares = (partial[part * count : (part + 1) * count] for part in range(parts))
            return [
                t for i, some in enumerate(shares) for t in add_tap(b.add(tap, INT64(i)), *some)
            ]

        zeros = [b.repeated(0.0, F32)] * (count * (parts - 1))
        partial = b.loop(taps // parts, add_taps, totals + zeros)
        totals = [functools.reduce(b.fadd, partial[i::count]) for i in range(count)]
        for tap in range(taps - taps % parts, taps):
            totals = add_tap(INT64(tap), *totals)
        return totals


def _in_blocks(b: Builder, count: int, size: int, body: Callable[[list[Any]], None]) -> None:
    def whole_block(number: Any) -> None:
        body([b.add(b.mul(number, INT64(size)), INT64(i)) for i in range(size)])

    b.loop(count // size, whole_block)
    if count % size:
        body([INT64(i) for i in range(count - count % size, count)])


def _look_up(b: Builder, numbers: Sequence[int]) -> Callable[[Any], Any]:
    """Make a function that gives `numbers[index]`, with no table if they rise evenly."""
    stride = numbers[1] if len(numbers) > 1 else 0
    if list(numbers) == [stride * i for i in range(len(numbers))]:
        return lambda index: b.mul(index, INT64(stride))
    type = ir.ArrayType(INT64, len(numbers))
    table = ir.GlobalVariable(b.module, type, b.module.get_unique_name("places"))
    table.initializer, table.global_constant, table.linkage = type(list(numbers)), True, "private"

    def find(index: Any) -> Any:
        if isinstance(index, ir.Constant):
            return INT64(numbers[index.constant])
        return b.load(b.gep(table, [INT64(0), index]))

    return find
