"""Values, and the program that they belong to.

A value is an operation on earlier values, and each is made only once. An integer knows the range
that it lies in, and has 32 bits whenever that is enough, since 64-bit lanes are much slower. All
who compute a value share it, so its range must hold on every path through the user's code.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

BOOL, I32, I64, F32, F64 = "bool", "int32", "int64", "float32", "float64"
LIMITS: dict[str, tuple[Any, Any]] = {
    BOOL: (0, 1),
    "uint8": (0, 255),
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    F32: (-math.inf, math.inf),
    F64: (-math.inf, math.inf),
}
# In one step. They keep the time to trace and compile it to a few seconds.
MAX_OPERATIONS, MAX_TENSOR_OPERATIONS = 16_000, 6000
_MAX_ATTEMPTED = 25 * MAX_OPERATIONS  # most are repeats, or are simplified away
# The C library's functions of float64, which take one number at a time.
LIBRARY_CALLS = (
    *("sin", "cos", "atan2", "sinh", "cosh", "tanh", "erf", "pow", "fmod"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
)


class TooLarge(BaseException):
    """It passes through the user's code, whose own `except Exception` must not catch it."""


@dataclass(eq=False, slots=True, repr=False)
class Value:
    program: "Program"
    number: int  # above those of its arguments
    op: str
    type: str
    args: tuple["Value", ...]
    detail: Any  # a constant's number, an input's place, a table's name or a layer's shape
    low: Any  # a float with an infinite bound may be NaN too
    high: Any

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
        return listing([self])

    def is_always(self, number: float) -> bool:
        return self.is_constant and self.detail == number

    def within(self, low: float, high: float) -> bool:
        return bool(low <= self.low and self.high <= high)


class Program:
    def __init__(self) -> None:
        self._values: dict[Hashable, Value] = {}
        self._tensor_operations = self._attempted = 0
        self.tables: dict[str, np.ndarray] = {}  # the constant ones, by a digest of their content
        self.logs: list[Any] = []  # a CallLog for each path that went into it
        self.quotients: dict[Value, tuple[Value, Value]] = {}  # each is a // b, however computed

    def count_tensor_operation(self) -> None:
        self._tensor_operations += 1
        if self._tensor_operations > MAX_TENSOR_OPERATIONS:
            raise TooLarge

    def make(
        self,
        op: str,
        type: str,
        args: tuple[Value, ...] = (),
        detail: Hashable = None,
        bounds: tuple[Any, Any] | None = None,
    ) -> Value:
        """The value of this operation. `bounds` are by default those of its type."""
        self._attempted += 1
        if self._attempted > _MAX_ATTEMPTED:
            raise TooLarge
        key = (op, type, args, repr(detail) if op == "constant" else detail)  # 0.0 is not -0.0
        if (value := self._values.get(key)) is None:
            low, high = bounds or LIMITS[type]
            if type in (F32, F64) and not -1e37 < low <= high < 1e37:
                low, high = LIMITS[type]
            value = Value(self, len(self._values), op, type, args, detail, low, high)
            self._values[key] = value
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


def held_as(dtype: str) -> str:
    """The type of the values that hold a tensor's numbers."""
    return I32 if dtype in ("uint8", "int8", "int16") else dtype


def narrowest(low: int, high: int) -> str:
    return I32 if LIMITS[I32][0] <= low and high <= LIMITS[I32][1] else I64


def needed_by(results: Iterable[Value]) -> list[Value]:
    """These values and all that they are computed from, each after its arguments."""
    found, waiting = set(), list(results)
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += value.args
    return sorted(found, key=lambda value: value.number)


def listing(results: Sequence[Value]) -> str:
    """The program that computes these values, as text. It says all that the machine code needs."""
    values = needed_by(results)
    names = {value: f"v{number}" for number, value in enumerate(values)}
    lines = [
        f"{names[v]}: {v.type} = {v.op}({', '.join(names[arg] for arg in v.args)})"
        + f" {v.detail}" * (v.detail is not None)
        + f"  # {v.low} to {v.high}" * (v.type in (I32, I64) and not v.is_constant)
        for v in values
    ]
    return "\n".join([*lines, "return " + ", ".join(names[value] for value in results)])
