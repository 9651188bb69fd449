"""The arrays that a step reads and writes: columns, tables, and what its loops compute."""

import functools
from typing import Any, NamedTuple

from llvmlite import ir

from flappy.compiler.cpu.builder import BYTE, IN_LANE, IN_TENSOR, INT32, INT64, Builder, is_vector
from flappy.compiler.scalar.program import BOOL, I32, held_as

_MOST_INLINE = 32  # gathers; each is long, so the rest share a function


class InLanes(NamedTuple):
    """In the thread's working memory, as a vector for each index."""

    offset: int
    type: str
    size: int


class InTensor(NamedTuple):
    """A table; or a column that stays in its tensor, where each episode has a row of `size`."""

    address: Any
    dtype: str
    size: Any
    has_rows: bool


Array = InLanes | InTensor


class Memory:
    def __init__(self, builder: Builder, episodes: int, in_use: int) -> None:
        """The offsets are those of each lane's episode, and of the mask of lanes that have one."""
        self._b, self._episodes, self._in_use, self._gathers = builder, episodes, in_use, 0
        self.named: dict[str, Array] = {}
        self.work = builder.alloca(INT64)  # done by loops of unknown length, in this call
        builder.store(INT64(0), self.work)

    def new(self, type: str, size: int = 1) -> InLanes:
        return InLanes(self._b.allocate(type, size), type, size)

    def in_use(self) -> Any:
        return self.read(InLanes(self._in_use, BOOL, 1), 0)

    def read(self, array: Array, index: Any, in_range: bool = True) -> Any:
        """`array[index]`, for an int, a scalar or a vector. It never reads outside the array."""
        b, index = self._b, index if in_range else self._clamped(array, index)
        if isinstance(array, InLanes) and not is_vector(index):
            return b.load(self._place(array, index), align=4 if b.lane else 16)
        first, index, dtype = self._flat(array, index)
        if not is_vector(index):
            return b.from_tensor(b.load(b.at(first, b.zext(index, INT64))), dtype)
        self._gathers += 1
        return (
            _gathered(b, first, index, dtype)
            if self._gathers <= _MOST_INLINE
            else self._by_a_call(first, index, dtype)
        )

    def write(self, array: Array, index: Any, value: Any, in_range: bool = True) -> None:
        b, index = self._b, index if in_range else self._clamped(array, index)
        if isinstance(array, InLanes) and not is_vector(index):
            b.store(value, self._place(array, index), align=4 if b.lane else 16)
            return
        first, index, dtype = self._flat(array, index)
        # An idle lane's row may be another thread's by now.
        in_use = self.in_use() if isinstance(array, InTensor) else None
        nowhere = b.bitcast(b.place(b.allocate(I32), I32), first.type)
        for lane in map(INT32, range(b.lanes)):
            address = b.at(first, b.zext(b.extract_element(index, lane), INT64))
            if in_use:
                playing = b.icmp_signed("!=", b.extract_element(in_use, lane), INT32(0))
                address = b.select(playing, address, nowhere)
            b.store(b.to_tensor(b.extract_element(value, lane), dtype), address)

    def copy(self, source: Array, target: InLanes, mask: Any = None) -> None:
        """In the lanes of the mask, or in all. Integers are converted to the target's type."""
        b = self._b

        def copy_one(index: Any) -> None:
            value, type = self.read(source, b.trunc(index, INT32)), b.vector(target.type)
            if value.type != type:
                value = (b.trunc if target.type == I32 else b.sext)(value, type)
            self.write(
                target, index, b.blend(mask, value, self.read(target, index)) if mask else value
            )

        b.loop(target.size, copy_one, unrolled=4)

    def _place(self, array: InLanes, index: Any) -> Any:
        b = self._b
        index = index if isinstance(index, int) else b.sext(index, INT64)
        return b.place(array.offset, array.type, index, b.lane)

    def _clamped(self, array: Array, index: Any) -> Any:
        b, size = self._b, array.size
        last = size - 1 if isinstance(size, int) else b.sub(size, INT32(1))
        with b.singly(not is_vector(index)):
            return b.intrinsic("umin", I32, index, b.repeated(last, I32))

    def _flat(self, array: Array, index: Any) -> tuple[Any, Any, str]:
        """A pointer to single numbers, each lane's place after it, and their dtype."""
        b = self._b
        if isinstance(array, InLanes):
            lanes = b.vector(I32)(list(range(b.lanes)))
            index = b.add(b.mul(index, b.repeated(b.lanes, I32)), lanes)
            return (
                b.place(array.offset, array.type, 0, 0),
                index,
                I32 if array.type == BOOL else array.type,
            )
        if array.has_rows:
            episode = self.read(InLanes(self._episodes, I32, 1), 0)
            index = index if is_vector(index) else b.repeated(index, I32)
            index = b.add(b.mul(episode, b.repeated(array.size, I32)), index)
        return b.inttoptr(array.address, IN_TENSOR[array.dtype].as_pointer()), index, array.dtype

    def _by_a_call(self, first: Any, index: Any, dtype: str) -> Any:
        b, name = self._b, f"gather_{dtype}"
        if name not in b.module.globals:
            signature = ir.FunctionType(b.vector(held_as(dtype)), [first.type, index.type])
            function = ir.Function(b.module, signature, name)
            function.linkage = "private"
            inner = Builder(function, BYTE.as_pointer()(None), b.lanes, b.on_arm)
            inner.ret(_gathered(inner, function.args[0], function.args[1], dtype))
        return b.call(b.module.globals[name], [first, index])


def _gathered(b: Builder, first: Any, index: Any, dtype: str) -> Any:
    """A number for each lane, from a place of its own. Few processors have an instruction.

    Moving a number between a vector and a plain register is slow, so several go in one word.
    """
    type, pairs = IN_TENSOR[dtype], b.bitcast(index, ir.VectorType(INT64, b.lanes // 2))
    numbers = []
    for pair in (b.extract_element(pairs, INT32(n)) for n in range(b.lanes // 2)):
        places = b.and_(pair, INT64(2**32 - 1)), b.lshr(pair, INT64(32))
        numbers += [b.load(b.at(first, place)) for place in places]
    if dtype not in IN_LANE or dtype == BOOL:
        numbers = [_joined(b, numbers[n : n + 4]) for n in range(0, b.lanes, 4)]
    vector = ir.VectorType(numbers[0].type, len(numbers))(ir.Undefined)
    for place, number in enumerate(numbers):
        vector = b.insert_element(vector, number, INT32(place))
    return b.from_tensor(b.bitcast(vector, ir.VectorType(type, b.lanes)), dtype)


def _joined(b: Builder, parts: list[Any]) -> Any:
    """Small integers as one, the first in its lowest bits."""
    bits = parts[0].type.width
    word = ir.IntType(bits * len(parts))
    shifted = (b.shl(b.zext(part, word), word(bits * n)) for n, part in enumerate(parts))
    return functools.reduce(b.or_, shifted)
