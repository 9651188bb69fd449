"""LLVM's builder, with vectors of lanes, counted loops, and one thread's working memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from flappy.compiler.scalar.program import BOOL, F32, F64, I32, I64

BYTE, INT32, INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
# In a lane, True is 32 ones, as SIMD comparisons give it.
IN_LANE = {BOOL: INT32, I32: INT32, I64: INT64, F32: ir.FloatType(), F64: ir.DoubleType()}
IN_TENSOR = IN_LANE | {BOOL: BYTE, "uint8": BYTE, "int8": BYTE, "int16": ir.IntType(16)}
_SMALLEST_REGISTER = 4  # lanes
_SUFFIXES = {I32: "i32", I64: "i64", F32: "f32", F64: "f64"}


class _VolatileLoad(ir.LoadInstr):
    """One that LLVM may not merge with another. llvmlite has no way to ask for it."""

    def descr(self, parts: list[str]) -> None:
        super().descr(parts)
        parts[-1] = parts[-1].replace("load", "load volatile", 1)


def is_vector(value: Any) -> bool:
    return isinstance(getattr(value, "type", None), ir.VectorType)


class Builder(ir.IRBuilder):
    def __init__(self, function: ir.Function, memory: ir.Value, lanes: int, on_arm: bool) -> None:
        super().__init__(function.append_basic_block())
        self.lanes, self.on_arm, self._memory, self.memory_bytes = lanes, on_arm, memory, 0
        self._vectors = {name: ir.VectorType(type, lanes) for name, type in IN_LANE.items()}
        self._constants: dict[tuple[float, str], int] = {}
        self.single = False  # it works on scalars, in place of vectors
        self.lane: Any = None  # the one lane that those belong to; None if they are every lane's

    @contextmanager
    def singly(self, single: bool) -> Iterator[None]:
        before, self.single = self.single, self.single or single
        yield
        self.single = before

    @contextmanager
    def each_lane(self, mask: ir.Value) -> Iterator[None]:
        """A loop over the lanes of the mask, in which it works on that lane's scalars."""
        left = self.alloca_first(INT64)
        self.store(self.lanes_in(mask), left)
        with self.while_nonzero(left) as waiting, self.singly(True):
            self.store(self.and_(waiting, self.sub(waiting, INT64(1))), left)
            self.lane = self.first_of(waiting)
            yield
            self.lane = None

    @contextmanager
    def while_nonzero(self, address: ir.Value) -> Iterator[ir.Value]:
        top, body, done = (self.append_basic_block() for _ in range(3))
        self.branch(top)
        self.position_at_end(top)
        number = self.load(address)
        self.cbranch(self.icmp_signed("!=", number, number.type(0)), body, done)
        self.position_at_end(body)
        yield number
        self.branch(top)
        self.position_at_end(done)

    def alloca_first(self, type: ir.Type) -> ir.Value:
        """Once for the whole call, and not each time that the code gets here."""
        with self.goto_entry_block():
            return self.alloca(type)

    def lanes_in(self, mask: ir.Value) -> ir.Value:
        """A bit for each lane that is not 0."""
        flags = self.icmp_signed("!=", mask, mask.type(None))
        return self.zext(self.bitcast(flags, ir.IntType(self.lanes)), INT64)

    def first_of(self, lanes: ir.Value) -> ir.Value:
        return self.cttz(lanes, ir.IntType(1)(1))

    def vector(self, type: str) -> ir.Type:
        return IN_LANE[type] if self.single else self._vectors[type]

    def repeated(self, number: Any, type: str) -> ir.Value:
        """A Python number or a scalar, in every lane."""
        if not isinstance(number, ir.Value):
            number = IN_LANE[type](-number if type == BOOL else number)
        if self.single:
            return number
        if isinstance(number, ir.Constant):
            return self.vector(type)([number] * self.lanes)
        first = self.insert_element(self.vector(type)(ir.Undefined), number, INT32(0))
        return self.shuffle_vector(first, first, self.vector(I32)(None))

    def blend(self, mask: ir.Value, yes: ir.Value, no: ir.Value) -> ir.Value:
        """x86 chooses by a mask's sign. Arm chooses bit by bit, and would first spread the sign."""
        if not (self.on_arm and is_vector(mask) and yes.type.element in (INT32, IN_LANE[F32])):
            return self.select(self.icmp_signed("<", mask, mask.type(None)), yes, no)
        ones, zeros = (self.bitcast(side, mask.type) for side in (yes, no))
        chosen = self.or_(self.and_(mask, ones), self.and_(self.not_(mask), zeros))
        return self.bitcast(chosen, yes.type)

    def fresh_copy(self, number: float, type: str) -> ir.Value:
        """A constant from memory. Arm's multiply-add overwrites its addend, and loading one is
        cheaper than copying a register.
        """
        if (number, type) not in self._constants:
            self._constants[number, type] = self.allocate(type)
            with self.goto_entry_block():
                place = self.place(self._constants[number, type], type)
                self.store(self.repeated(number, type), place, align=16)
        return self.load_afresh(self.place(self._constants[number, type], type))

    def load_afresh(self, address: ir.Value) -> ir.Value:
        """Load a vector here, since keeping an earlier load of it would take up registers."""
        load = self.load(address, align=16)
        load.__class__ = _VolatileLoad
        return load

    def lane_by_lane(self, type: ir.Type, find: Callable[..., Any], *vectors: Any) -> ir.Value:
        """The vector of `find(*each lane's numbers)`."""
        if self.single:
            return find(*vectors)
        result = ir.VectorType(type, self.lanes)(ir.Undefined)
        for lane in range(self.lanes):
            found = find(*(self.extract_element(vector, INT32(lane)) for vector in vectors))
            result = self.insert_element(result, found, INT32(lane))
        return result

    def function_call(self, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
        signature = ir.FunctionType(result, [arg.type for arg in args])
        function = self.module.globals.get(name) or ir.Function(self.module, signature, name)
        return self.call(function, args)

    def intrinsic(self, name: str, type: str, *args: ir.Value) -> ir.Value:
        suffix = _SUFFIXES[type] if self.single else f"v{self.lanes}{_SUFFIXES[type]}"
        return self.function_call(f"llvm.{name}.{suffix}", self.vector(type), *args)

    def in_any_lane(self, mask: ir.Value) -> ir.Value:
        """Whether any lane is not 0."""
        if not is_vector(mask):
            return self.icmp_signed("!=", mask, mask.type(0))
        while (count := mask.type.count) > _SMALLEST_REGISTER:
            halves = (range(count // 2), range(count // 2, count))
            picks = [ir.VectorType(INT32, count // 2)(list(half)) for half in halves]
            mask = self.or_(*(self.shuffle_vector(mask, mask, pick) for pick in picks))
        bits = self.bitcast(self.icmp_signed("!=", mask, mask.type(None)), ir.IntType(count))
        return self.icmp_unsigned("!=", bits, bits.type(0))

    def allocate(self, type: str, count: int = 1) -> int:
        """Set aside working memory for so many vectors, and give its offset."""
        return self.allocate_bytes(count * self.vector_bytes(type))

    def vector_bytes(self, type: str) -> int:
        return self.lanes * (8 if type in (I64, F64) else 4)

    def allocate_bytes(self, count: int) -> int:
        self.memory_bytes += count
        return self.memory_bytes - count

    def place(
        self, offset: int, type: str, index: Any = 0, lane: Any = None, distance: Any = 0
    ) -> ir.Value:
        """The address of vector `index` after this offset, or of one of its lanes."""
        if isinstance(index, int):
            offset, index = offset + index * self.vector_bytes(type), 0
        start = self.at(self.at(self._memory, distance), offset)
        vector = self.at(self.bitcast(start, self._vectors[type].as_pointer()), index)
        if lane is None:
            return vector
        return self.at(self.bitcast(vector, IN_LANE[type].as_pointer()), lane)

    def at(self, pointer: ir.Value, index: Any) -> ir.Value:
        if isinstance(index, int):
            return self.gep(pointer, [INT64(index)], True) if index else pointer
        return self.gep(pointer, [index], True)

    def from_tensor(self, number: ir.Value, dtype: str) -> ir.Value:
        """A tensor's number, or a vector of them, as a lane holds it."""
        if IN_TENSOR[dtype] == IN_LANE.get(dtype):
            return number
        wide = self._vectors[I32] if is_vector(number) else INT32
        widened = (self.zext if dtype in (BOOL, "uint8") else self.sext)(number, wide)
        return self.sub(wide(None), widened) if dtype == BOOL else widened

    def to_tensor(self, number: ir.Value, dtype: str) -> ir.Value:
        if IN_TENSOR[dtype] == IN_LANE.get(dtype):
            return number
        return self.trunc(self.neg(number) if dtype == BOOL else number, IN_TENSOR[dtype])

    def loop(
        self, count: int, body: Callable[..., Any], carried: Sequence[Any] = (), unrolled: int = 1
    ) -> Sequence[Any]:
        """`for i in range(count): carried = body(i, *carried)`, `unrolled` passes at a time."""
        rounds = count // unrolled if count >= 2 * unrolled else 0
        if rounds:
            entry, top = self.block, self.append_basic_block()
            self.branch(top)
            self.position_at_end(top)
            firsts = [INT64(0), *carried]
            index, *carried = variables = [self.phi(first.type) for first in firsts]
            for ahead in range(unrolled):
                carried = body(self.add(index, INT64(ahead)), *carried) or ()
            following = self.add(index, INT64(unrolled))
            for variable, first, last in zip(variables, firsts, [following, *carried], strict=True):
                variable.add_incoming(first, entry)
                variable.add_incoming(last, self.block)
            after = self.append_basic_block()
            self.cbranch(self.icmp_signed("<", following, INT64(rounds * unrolled)), top, after)
            self.position_at_end(after)
        for number in range(rounds * unrolled, count):
            carried = body(INT64(number), *carried) or ()
        return carried
