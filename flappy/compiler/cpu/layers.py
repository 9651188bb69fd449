"""A large network's layer as loops. Each lane has its own weights."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from flappy.compiler.cpu.builder import INT64, Builder
from flappy.compiler.networks import Loop
from flappy.compiler.scalar.program import F32

_UNITS, _POSITIONS = 4, 2  # summed at once, so that each number read is used several times
_UNROLLED_TAPS = 9


def emit_layer(
    b: Builder, layer: Loop, genes: int, inputs: int, activate: Callable[[Any], Any]
) -> int:
    """Compute the layer from the array at offset `inputs`, and give the offset of its outputs."""
    outputs, taps = b.allocate(F32, layer.size), len(layer.taps)
    tap_at, window_at = _look_up(b, layer.taps), _look_up(b, layer.positions)

    def gene(first: int, index: Any) -> Any:
        return b.load(b.at(b.place(genes, F32, layer.start + first), index), align=16)

    def block(units: list[Any], positions: list[Any]) -> None:
        windows = [b.place(inputs, F32, window_at(position)) for position in positions]
        rows = [b.place(genes, F32, b.mul(unit, INT64(taps))) for unit in units]

        def add_tap(tap: Any, *totals: Any) -> list[Any]:
            seen = [b.load(b.at(window, tap_at(tap)), align=16) for window in windows]
            weights = [b.load(b.at(b.at(row, layer.start), tap), align=16) for row in rows]
            terms = zip([(w, x) for w in weights for x in seen], totals, strict=True)
            return [b.intrinsic("fmuladd", F32, *factors, total) for factors, total in terms]

        biases = [gene(layer.units * taps, unit) for unit in units for _ in positions]
        totals = b.loop(taps, add_tap, biases, taps if taps <= _UNROLLED_TAPS else 2)
        for (unit, position), total in zip(
            [(unit, position) for unit in units for position in positions], totals, strict=True
        ):
            across = b.mul(position, INT64(layer.position_stride))
            index = b.add(b.mul(unit, INT64(layer.unit_stride)), across)
            b.store(total, b.place(outputs, F32, index), align=16)

    def activate_one(index: Any) -> None:
        place = b.place(outputs, F32, index)
        b.store(activate(b.load(place, align=16)), place, align=16)

    def every_position(units: list[Any]) -> None:
        _in_blocks(b, len(layer.positions), _POSITIONS, lambda some: block(units, some))

    _in_blocks(b, layer.units, _UNITS, every_position)
    if layer.activation.op != "input":
        b.loop(layer.size, activate_one, unrolled=2)
    return outputs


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
