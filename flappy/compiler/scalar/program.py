"""Values, and the program that they belong to.

A value is an operation on earlier values, and each is made only once. An integer knows the range
that it lies in, and has 32 bits whenever that is enough, since 64-bit lanes are much slower. All
who compute a value share it, so its range must hold on every path through the user's code.

Most values are single numbers. One with a `size` is an *array* of them, which never changes.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

BOOL, I32, I64, F32, F64 = "bool", "int32", "int64", "float32", "float64"
GENES = "policy.genes"  # the name of the inputs that are an individual's weights
LIMITS: dict[str, tuple[Any, Any]] = {
    BOOL: (0, 1),
    "uint8": (0, 255),
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    F32: (-math.inf, math.inf),
    F64: (-math.inf, math.inf),
}
# In one step, where a loop's count once. They keep the time to compile it to a few seconds.
MAX_OPERATIONS, MAX_TENSOR_OPERATIONS = 16_000, 6000
MAX_NUMBERS = 2**21  # in one tensor, for one episode
_MAX_ATTEMPTED = 25 * MAX_OPERATIONS  # most are repeats, or are simplified away
_NO_VARIABLES: frozenset = frozenset()
# The C library's functions of float64, which take one number at a time.
LIBRARY_CALLS = (
    *("sin", "cos", "atan2", "sinh", "cosh", "tanh", "erf", "pow", "fmod"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
)


class TooLarge(BaseException):
    """It passes through the user's code, whose own `except Exception` must not catch it."""

    def __init__(self, limit: int, unit: str, count: int | None = None) -> None:
        """`count` is None if tracing stopped before it was known."""
        self.limit, self.unit, self.count = limit, unit, count


@dataclass(eq=False, slots=True, repr=False)
class Value:
    program: "Program"
    number: int  # above those of its arguments
    op: str
    type: str
    args: tuple["Value", ...]
    detail: Any  # a constant's number, an input's place, a table's name or a Loop
    low: Any  # a float with an infinite bound may be NaN too
    high: Any
    size: int  # of an array
    free: frozenset["Value"]  # the variables of the loops that it must be computed in
    uniform: bool  # it is the same in every episode

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    @property
    def is_float(self) -> bool:
        return self.type in (F32, F64)

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def __repr__(self) -> str:
        return f"v{self.number}: {self.type} = {self.op}{tuple(arg.number for arg in self.args)}"

    def is_always(self, number: float) -> bool:
        return self.is_constant and self.detail == number

    def within(self, low: float, high: float) -> bool:
        return bool(low <= self.low and self.high <= high)


class Program:
    def __init__(self, unrolled: int) -> None:
        """A tensor of up to `unrolled` numbers is computed number by number, with no loop."""
        self.unrolled, self._known = unrolled, dict[Hashable, Value]()
        self.tensor_operations = self._attempted = 0
        # A short `for … break` becomes a loop; or if that fails, a branch for each round.
        self.has_short_loops = self.unrolls_short_loops = False
        self.values: list[Any] = [None]  # by their numbers
        self.sources: list[Any] = [None]  # of large tensors' numbers; see tracing/traced.py
        self.tables: dict[str, dict[bytes, tuple[int, np.ndarray]]] = {}  # see lookup.py
        self.quotients: dict[Value, tuple[Value, Value]] = {}  # each is a // b, however computed
        self.logs: list[Any] = []  # a CallLog for each path that went into it
        # How many values each line of the user's has made. It is kept only to explain a refusal.
        self.work: Counter[str] | None = None
        self._line, self._counted = "", 0

    def count_tensor_operation(self, find_line: Callable[[], str]) -> None:
        self.tensor_operations += 1
        if self.work is not None:
            self.work[self._line] += 1 + len(self.values) - self._counted
            self._line, self._counted = find_line(), len(self.values)
        if self.tensor_operations > 2 * MAX_TENSOR_OPERATIONS:
            raise TooLarge(MAX_TENSOR_OPERATIONS, "operations on tensors")

    def make(
        self,
        op: str,
        type: str,
        args: tuple[Value, ...] = (),
        detail: Hashable = None,
        bounds: tuple[Any, Any] | None = None,
        size: int = 0,
    ) -> Value:
        """The value of this operation. `bounds` are by default those of its type."""
        self._attempted += 1
        if self._attempted > _MAX_ATTEMPTED:
            raise TooLarge(MAX_OPERATIONS, "operations on single numbers")
        key = (op, type, args, repr(detail) if op == "constant" else detail)  # 0.0 is not -0.0
        if (value := self._known.get(key)) is None:
            low, high = bounds or LIMITS[type]
            if type in (F32, F64) and not -1e37 < low <= high < 1e37:
                low, high = LIMITS[type]
            free, uniform = _NO_VARIABLES, not size and op not in ("input", "loop", "variable")
            for arg in args:
                free, uniform = free | arg.free if arg.free else free, uniform and arg.uniform
            number = len(self.values)
            value = Value(self, number, op, type, args, detail, low, high, size, free, uniform)
            self._known[key] = value
            self.values.append(value)
        return value

    def constant(self, number: Any, type: str) -> Value:
        if type == F32:
            with np.errstate(over="ignore"):
                number = np.float32(number)
        number = float(number) if type in (F32, F64) else int(number)
        return self.make("constant", type, (), number, (number, number))

    def integer(self, number: int) -> Value:
        return self.constant(number, narrowest(number, number))

    def input(self, place: Hashable, dtype: str, bounds: tuple[int, int] | None = None) -> Value:
        """A value that the kernel reads from memory, where it is stored as `dtype`."""
        return self.make("input", held_as(dtype), (), place, bounds or LIMITS[dtype])

    def column(self, name: str, dtype: str, size: int) -> Value:
        """All the inputs of that name, as an array."""
        return self.make("column", held_as(dtype), (), name, LIMITS[dtype], size)


def held_as(dtype: str) -> str:
    """The type of the values that hold a tensor's numbers."""
    return I32 if dtype in ("uint8", "int8", "int16") else dtype


def narrowest(low: int, high: int) -> str:
    return I32 if LIMITS[I32][0] <= low and high <= LIMITS[I32][1] else I64


def needed_by(results: Iterable[Value], inside: frozenset[Value] | None = None) -> list[Value]:
    """These values and all that they are computed from, each after its arguments.

    With a loop's variables as `inside`, it doesn't look behind what is computed outside that loop.
    """
    found, waiting = set(), list(results)
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            if inside is None or not inside.isdisjoint(value.free):
                waiting += value.args
    return sorted(found, key=lambda value: value.number)
