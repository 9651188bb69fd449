"""Arithmetic on values, simplified as it is written down.

Integers are exact up to 64 bits, and then wrap round; `cast` wraps them to a narrower dtype.
Floats are rounded after every operation, as torch does. Either operand may be a Python number.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from flappy.compiler.scalar.program import BOOL, F32, F64, I32, I64, LIMITS, Value, narrowest

Operand = Value | float
Binary = Callable[[Operand, Operand], Value]

_PYTHON = {
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "eq", "lt", "le")},
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor},
}
_LOW_BITS_SUFFICE = ("add", "sub", "mul", "and", "or", "xor")  # for the low bits of the result
_ROUNDING = 1 + 1e-6


def like(model: Value, number: Operand) -> Value:
    """The number as a value of the model's kind."""
    if isinstance(number, Value):
        return number
    if model.type in (I32, I64):
        return model.program.integer(int(number))
    return model.program.constant(number, model.type)


def _values(a: Any, b: Any) -> tuple[Value, Value]:
    return (a, like(a, b)) if isinstance(a, Value) else (like(b, a), b)


def _binary(function: Callable[[Value, Value], Value]) -> Binary:
    """Take Python numbers too, and apply a constant to both sides of a choice of constants."""

    @functools.wraps(function)
    def apply(left: Operand, right: Operand) -> Value:
        a, b = _values(left, right)
        if b.is_constant and chooses_constants(a):
            return select(a.args[0], apply(a.args[1], b), apply(a.args[2], b))
        return function(a, b)

    return apply


def chooses_constants(x: Value, depth: int = 2) -> bool:
    """Whether it is a `select` of constants, or of such selects."""
    if x.op != "select" or depth == 0:
        return False
    return all(side.is_constant or chooses_constants(side, depth - 1) for side in x.args[1:])


def convert(x: Value, type: str) -> Value:
    """The same number in another type, or the nearest to it."""
    if x.type == type:
        return x
    if x.op == "convert" and x.args[0].type == type and x.type in (I64, F64) and type in (I32, F32):
        return x.args[0] if x.is_float == x.args[0].is_float else _converted(x, type)
    if x.is_constant and (type in (F32, F64) or LIMITS[type][0] <= x.detail <= LIMITS[type][1]):
        return x.program.constant(x.detail, type)
    return _converted(x, type)


def _converted(x: Value, type: str) -> Value:
    fits = x.is_finite and x.within(*LIMITS[type])
    bounds = (x.low, x.high) if fits else None
    if fits and type in (I32, I64) and x.is_float:
        bounds = (int(x.low), int(x.high))
    elif fits and type in (F32, F64):
        bounds = _rounded(x.low, x.high)
    return x.program.make("convert", type, (x,), None, bounds)


def _rounded(low: float, high: float) -> tuple[float, float]:
    """Bounds that hold however a float between these is rounded."""
    return min(low * _ROUNDING, low / _ROUNDING), max(high * _ROUNDING, high / _ROUNDING)


def _low_32_bits(x: Value, depth: int = 6) -> Value:
    """As an int32, computed in 32 bits from as far back as possible."""
    if x.type == I32:
        return x
    if x.is_constant:
        return x.program.constant((x.detail + 2**31) % 2**32 - 2**31, I32)
    if x.op == "convert" and x.args[0].type == I32:
        return x.args[0]
    if depth and x.op == "select":
        return select(x.args[0], *(_low_32_bits(side, depth - 1) for side in x.args[1:]))
    if depth and x.op in _LOW_BITS_SUFFICE:
        a, b = (_low_32_bits(arg, depth - 1) for arg in x.args)
        return a if x.op == "and" and b.is_always(-1) else x.program.make(x.op, I32, (a, b))
    return _converted(x, I32)


def known_within(x: Value, low: int, high: int) -> Value:
    """The integer `x`, which the caller knows to be in this range."""
    if low == high:
        return x.program.integer(low)
    if narrowest(low, high) == I32:
        x = _low_32_bits(x)
    x.low, x.high = max(x.low, low), min(x.high, high)
    return x


def integer_operation(op: str, a: Value, b: Value, low: int, high: int) -> Value:
    """An operation whose exact result is from `low` to `high`."""
    if low < LIMITS[I64][0] or high > LIMITS[I64][1]:
        low, high = LIMITS[I64]
    type = I64 if I64 in (a.type, b.type, narrowest(low, high)) else I32
    result = a.program.make(op, type, (convert(a, type), convert(b, type)))
    if op in _LOW_BITS_SUFFICE and low >= 0 and 2**31 <= high < 2**32:  # such as a 32-bit hash
        unsigned = (convert(_low_32_bits(result), I64), a.program.integer(2**32 - 1))
        result = a.program.make("and", I64, unsigned)
    return known_within(result, low, high)


def cast(x: Value, dtype: str) -> Value:
    """Convert as `Tensor.to` does."""
    if dtype == BOOL:
        return x if x.type == BOOL else logical_not(equal(x, 0))
    if x.type == BOOL:
        return select(x, cast(x.program.integer(1), dtype), cast(x.program.integer(0), dtype))
    if chooses_constants(x):
        return select(x.args[0], cast(x.args[1], dtype), cast(x.args[2], dtype))
    if dtype == F32 and x.type == I64 and x.within(-(2**53), 2**53):  # SIMD has only this way
        x = convert(x, F64)
    if dtype in (F32, F64):
        return convert(x, dtype)
    if x.is_float:
        x = convert(x, I32 if x.within(*LIMITS[I32]) or dtype not in (I64, "uint8") else I64)
    low, high = LIMITS[dtype]
    if x.within(low, high):
        return x
    x = _low_32_bits(x)
    return x if dtype == I32 else add(bitwise_and(sub(x, low), high - low), low)


def _arithmetic(op: str, a: Value, b: Value) -> Value:
    corners = [_PYTHON[op](x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    if not a.is_float:
        return integer_operation(op, a, b, min(corners), max(corners))
    if a.is_constant and b.is_constant:
        with np.errstate(all="ignore"):
            return like(a, _PYTHON[op](*np.array([a.detail, b.detail], a.type)))
    bounds = _rounded(min(corners), max(corners)) if a.is_finite and b.is_finite else None
    return a.program.make(op, a.type, (a, b), None, bounds)


def _constant_last(a: Value, b: Value) -> tuple[Value, Value]:
    return (b, a) if a.is_constant else (a, b)


def _is_offset(x: Value) -> bool:
    """Whether it is an int32 plus a constant, and can't have wrapped round."""
    if x.op != "add" or x.type != I32 or not x.args[1].is_constant:
        return False
    base, offset = x.args[0], x.args[1].detail
    return (x.low, x.high) == (base.low + offset, base.high + offset)


def without_offset(x: Value) -> tuple[Value, int]:
    """A value and a constant whose sum is the integer `x`."""
    return (x.args[0], x.args[1].detail) if _is_offset(x) else (x, 0)


@_binary
def add(a: Value, b: Value) -> Value:
    if a.type == BOOL:
        return bitwise_or(a, b)
    a, b = _constant_last(a, b)
    if b.is_constant and b.type == I32 and _is_offset(a):
        return add(a.args[0], a.args[1].detail + b.detail)
    return a if b.is_always(0) and not a.is_float else _arithmetic("add", a, b)


@_binary
def sub(a: Value, b: Value) -> Value:
    if b.is_constant and b.type == I32:
        return add(a, -b.detail)
    return _arithmetic("sub", a, b)


@_binary
def mul(a: Value, b: Value) -> Value:
    if a.type == BOOL:
        return bitwise_and(a, b)
    a, b = _constant_last(a, b)
    for flag, other in ((a, b), (b, a)):
        is_a_flag = flag.op == "select" and flag.args[1].is_always(1) and flag.args[2].is_always(0)
        if is_a_flag and not a.is_float:
            return select(flag.args[0], other, 0)
    return a if b.is_always(1) else _arithmetic("mul", a, b)


def multiply_add(a: Value, b: Operand, c: Operand) -> Value:
    """a * b + c. Floats are rounded only once, where the processor can."""
    b, c = like(a, b), like(a, c)
    if not a.is_float or a.is_always(1) or b.is_always(1):
        return add(mul(a, b), c)
    bounds = None
    if a.is_finite and b.is_finite and c.is_finite:
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        slack = (_ROUNDING - 1) * max(map(abs, corners))  # if the product is rounded too
        bounds = _rounded(min(corners) + c.low - slack, max(corners) + c.high + slack)
    return a.program.make("fma", a.type, (a, b, c), None, bounds)


def contracted_add(a: Value, b: Value) -> Value:
    """a + b, as one multiply-add if either is a product of floats."""
    for product, other in ((b, a), (a, b)):
        if product.op == "mul" and product.is_float:
            return multiply_add(product.args[0], product.args[1], other)
    return add(a, b)


@_binary
def divide(a: Value, b: Value) -> Value:
    """Of floats."""
    if b.is_constant and 1e-30 < abs(b.detail) < 1e30:
        if abs(np.frexp(b.detail)[0]) == 0.5:  # a power of two, so the product is exact
            return mul(a, 1 / b.detail)
        bounds = _rounded(*sorted((a.low / b.detail, a.high / b.detail)))
        return a.program.make("div", a.type, (a, b), None, bounds)
    return a.program.make("div", a.type, (a, b))


def _bitwise(op: str, a: Value, b: Value) -> Value:
    a, b = _constant_last(a, b)
    ones = 1 if a.type == BOOL else -1
    if a.is_constant:
        return like(a, _PYTHON[op](a.detail, b.detail))
    if b.is_always(0):
        return b if op == "and" else a
    if (b.is_always(ones) or a is b) and op != "xor":
        return a if op == "and" else b
    if a.type == BOOL:
        return logical_not(a) if b.is_constant else a.program.make(op, BOOL, (a, b))
    reach = 2 ** max(max(x.high, ~x.low).bit_length() for x in (a, b))
    low, high = (-reach if min(a.low, b.low) < 0 else 0), reach - 1
    if op == "and" and (highs := [x.high for x in (a, b) if x.low >= 0]):
        low, high = 0, min(highs)
    return integer_operation(op, a, b, low, high)


bitwise_and = _binary(functools.partial(_bitwise, "and"))
bitwise_or = _binary(functools.partial(_bitwise, "or"))
bitwise_xor = _binary(functools.partial(_bitwise, "xor"))


def logical_not(x: Value) -> Value:
    if x.is_constant:
        return like(x, not x.detail)
    return x.args[0] if x.op == "not" else x.program.make("not", BOOL, (x,))


def _compare(op: str, a: Value, b: Value) -> Value:
    if a.type == BOOL:
        a, b = cast(a, I32), cast(b, I32)
    if a.is_constant and b.is_constant:
        return a.program.constant(_PYTHON[op](a.detail, b.detail), BOOL)
    if a.is_finite and b.is_finite:
        if a.high < b.low or (op == "le" and a.high == b.low):
            return a.program.constant(op != "eq", BOOL)
        if a.low > b.high or (op == "lt" and a.low == b.high):
            return a.program.constant(False, BOOL)
        if a is b:
            return a.program.constant(op != "lt", BOOL)
    if b.is_constant and _is_offset(a):
        return _compare(op, a.args[0], like(b, b.detail - a.args[1].detail))
    if a.is_constant and _is_offset(b):
        return _compare(op, like(a, a.detail - b.args[1].detail), b.args[0])
    if chooses_constants(b) and a.is_constant:
        return select(b.args[0], _compare(op, a, b.args[1]), _compare(op, a, b.args[2]))
    type = I64 if I64 in (a.type, b.type) else a.type
    return a.program.make(op, BOOL, (convert(a, type), convert(b, type)))


equal = _binary(functools.partial(_compare, "eq"))
less = _binary(functools.partial(_compare, "lt"))
at_most = _binary(functools.partial(_compare, "le"))


def is_nan(x: Value) -> Value:
    return logical_not(equal(x, x))


def select(condition: Value, yes: Operand, no: Operand) -> Value:
    """`yes` where the condition holds, and otherwise `no`. One of them must be a Value."""
    a, b = _values(yes, no)
    if condition.op == "not":
        condition, a, b = condition.args[0], b, a
    if a.op == "select" and a.args[0] is condition:
        a = a.args[1]
    if b.op == "select" and b.args[0] is condition:
        b = b.args[2]
    if condition.is_constant or a is b:
        return a if condition.is_always(1) else b
    if a.type == BOOL and a.is_constant:
        return bitwise_or(condition, b) if a.detail else bitwise_and(logical_not(condition), b)
    if a.type == BOOL and b.is_constant:
        return bitwise_or(logical_not(condition), a) if b.detail else bitwise_and(condition, a)
    if condition.op == "lt" and not a.is_float and {*condition.args} == {a, b}:
        return (minimum if a is condition.args[0] else maximum)(a, b)
    if b.is_constant and _is_offset(a) and condition is less(b, a):
        return maximum(a, b)
    type = I64 if I64 in (a.type, b.type) else a.type
    bounds = (min(a.low, b.low), max(a.high, b.high))
    return a.program.make(
        "select", type, (condition, convert(a, type), convert(b, type)), None, bounds
    )


def _extreme(op: str, a: Value, b: Value) -> Value:
    """A NaN wins, as in torch."""
    a, b = _constant_last(a, b)
    if a.type == BOOL:
        return (bitwise_and if op == "min" else bitwise_or)(a, b)
    finite, pick = a.is_finite and b.is_finite, min if op == "min" else max
    if finite and (a.high <= b.low or b.high <= a.low):
        return a if (a.high <= b.low) == (op == "min") else b
    low, high = pick(a.low, b.low), pick(a.high, b.high)
    if not a.is_float:
        return integer_operation(op, a, b, low, high)
    return a.program.make(op, a.type, (a, b), None, (low, high) if finite else None)


minimum = _binary(functools.partial(_extreme, "min"))
maximum = _binary(functools.partial(_extreme, "max"))


def clamp(x: Value, low: Operand, high: Operand) -> Value:
    return minimum(maximum(x, low), high)


def unary(op: str, x: Value, type: str | None = None) -> Value:
    """An operation that a processor, or its C library, has for floats. "bits" reinterprets."""
    return x.program.make(op, type or x.type, (x,))
