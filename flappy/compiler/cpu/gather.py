"""Reading a number for each lane, from a place of its own. Few processors have an instruction."""

from typing import Any

from llvmlite import ir

from flappy.compiler.cpu.builder import BYTE, IN_LANE, IN_TENSOR, INT64, Builder
from flappy.compiler.scalar.program import I32, held_as

_MOST_INLINE = 32  # each is long, so the rest share a function


class Gatherer:
    def __init__(self, builder: Builder) -> None:
        self._b, self._written = builder, 0

    def gather(self, first: Any, length: Any, index: Any, dtype: str, per_lane: bool) -> Any:
        """`first[index]`, which never reads past `length`, whatever an idle or faulty lane holds.

        With `per_lane`, the entries are vectors, and each lane reads its own number of one.
        """
        b, self._written = self._b, self._written + 1
        last = length - 1 if isinstance(length, int) else b.sub(length, length.type(1))
        index = b.intrinsic("umin", I32, index, b.repeated(last, I32))
        first = b.bitcast(first, BYTE.as_pointer())
        if self._written <= _MOST_INLINE:
            return _read(b, first, index, dtype, per_lane)
        name = f"gather_{dtype}_{per_lane}"
        if name not in b.module.globals:
            signature = ir.FunctionType(b.vector(held_as(dtype)), [first.type, index.type])
            function = ir.Function(b.module, signature, name)
            function.linkage = "private"
            inner = Builder(function, first, b.lanes, b.on_arm)
            inner.ret(_read(inner, function.args[0], function.args[1], dtype, per_lane))
        return b.call(b.module.globals[name], [first, index])


def _read(b: Builder, first: Any, index: Any, dtype: str, per_lane: bool) -> Any:
    numbers = b.bitcast(first, IN_TENSOR[dtype].as_pointer())

    def one(lane: int, place: Any) -> Any:
        place = b.zext(place, INT64)
        place = b.add(b.mul(place, INT64(b.lanes)), INT64(lane)) if per_lane else place
        return b.from_tensor(b.load(b.at(numbers, place)), dtype)

    return b.lane_by_lane(IN_LANE[held_as(dtype)], one, index)
