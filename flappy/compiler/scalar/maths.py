"""The maths functions. The C library's take one number at a time, so the common ones are series.

Each brings its argument into a small range, where a few terms are as exact as float32. float64,
and what is rare in a game, goes to the C library.
"""

import math
from collections.abc import Sequence

from flappy.compiler.scalar.arithmetic import (
    add,
    at_most,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    cast,
    clamp,
    divide,
    equal,
    less,
    like,
    maximum,
    minimum,
    mul,
    multiply_add,
    select,
    sub,
    unary,
)
from flappy.compiler.scalar.division import shift_left, shift_right
from flappy.compiler.scalar.program import BOOL, F32, F64, I32, Value
from flappy.compiler.scalar.signs import absolute, copy_sign, negative, sign_bit

# Split so that a whole multiple of each early part is exact.
_HALF_PI_PARTS = (1.5703125, 4.837512969970703125e-4, 7.54978995489188e-8)
_LOG_2_PARTS = (0.693359375, math.log(2) - 0.693359375)
_LARGEST_QUICK_ANGLE = 8192
# tanh(x) = x * top(x²) / bottom(x²): a minimax fit within 6e-7, highest powers first.
_TANH_TOP = (1.1577884910583323e-05, 0.002965142858320869, 0.12938975533097438, 1)
_TANH_BOTTOM = (
    2.5064723264389375e-07,
    0.000240645211426077,
    0.02387377014784219,
    0.46272237191099214,
    1,
)
_TANH_LIMIT = 7.9  # beyond it, the fit gives ±1
_TANH_IS_ONE = 8.66434  # in torch's float32, from here on


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Highest power first."""
    total = like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        total = multiply_add(total, x, coefficient)
    return total


def _reduced(x: Value, parts: Sequence[float]) -> tuple[Value, Value]:
    """The whole number n and the small r for which x = n * sum(parts) + r."""
    whole = unary("round", mul(x, 1 / sum(parts)))
    for part in parts:
        x = multiply_add(whole, -part, x)
    return cast(whole, I32), x


def library(name: str, *args: Value) -> Value:
    x = args[0]
    return cast(x.program.make(name, F64, tuple(cast(arg, F64) for arg in args)), x.type)


def sin_and_cos(x: Value) -> tuple[Value, Value]:
    if x.type == F64:
        return unary("sin", x), unary("cos", x)
    quarters, r = _reduced(x, _HALF_PI_PARTS)
    square = mul(r, r)
    terms = [(-1) ** (n // 2) / math.factorial(n) for n in range(10)]
    sin = multiply_add(mul(r, square), _polynomial(square, terms[9:1:-2]), r)
    cos = _polynomial(square, terms[8::-2])
    odd = cast(bitwise_and(quarters, 1), BOOL)

    def turned(value: Value, quarters: Value) -> Value:
        sign = bitwise_and(cast(mul(quarters, 2**30), I32), -(2**31))
        return unary("bits", bitwise_xor(unary("bits", value, I32), sign), F32)

    large = less(_LARGEST_QUICK_ANGLE, absolute(x))
    return (
        select(large, library("sin", x), turned(select(odd, cos, sin), quarters)),
        select(large, library("cos", x), turned(select(odd, sin, cos), add(quarters, 1))),
    )


def exp(x: Value) -> Value:
    if x.type == F64:
        return unary("exp", x)
    doublings, r = _reduced(clamp(x, -110, 90), _LOG_2_PARTS)
    result = _polynomial(r, [1 / math.factorial(n) for n in range(7, -1, -1)])
    half = shift_right(doublings, 1)
    for part in (half, sub(doublings, half)):  # in two parts, which neither overflow nor vanish
        result = mul(result, unary("bits", cast(mul(add(part, 127), 2**23), I32), F32))
    return result


def log(x: Value) -> Value:
    if x.type == F64:
        return unary("log", x)
    # x = m * 2 ** e with m near 1, and log(m) = 2 atanh((m - 1) / (m + 1)).
    bits, root_of_half = unary("bits", x, I32), 0x3F3504F3
    e = shift_right(cast(sub(bits, root_of_half), I32), 23)
    m = unary("bits", cast(sub(bits, mul(e, 2**23)), I32), F32)
    s = divide(sub(m, 1), add(m, 1))
    series = mul(s, _polynomial(mul(s, s), [2 / n for n in (9, 7, 5, 3, 1)]))
    ordinary = bitwise_and(less(1e-37, x), less(x, math.inf))
    return select(ordinary, multiply_add(cast(e, F32), math.log(2), series), library("log", x))


def tanh(x: Value) -> Value:
    if x.type == F64:
        return unary("tanh", x)
    return select(less(_TANH_IS_ONE, absolute(x)), copy_sign(like(x, 1), x), nearly_tanh(x))


def nearly_tanh(x: Value) -> Value:
    """For networks. It stops 5e-7 short of ±1, which saves a comparison."""
    x = clamp(x, -_TANH_LIMIT, _TANH_LIMIT)
    square = mul(x, x)
    return divide(mul(x, _polynomial(square, _TANH_TOP)), _polynomial(square, _TANH_BOTTOM))


def sigmoid(x: Value) -> Value:
    return divide(1, add(exp(negative(x)), 1))


def atan2(y: Value, x: Value) -> Value:
    if x.type == F64:
        return library("atan2", y, x)
    up, across = absolute(y), absolute(x)
    small, large = minimum(up, across), maximum(up, across)
    slope = select(equal(small, large), cast(less(0, large), x.type), divide(small, large))
    steep = less(math.tan(math.pi / 8), slope)
    t = select(steep, divide(sub(slope, 1), add(slope, 1)), slope)
    terms = [(-1) ** n / (2 * n + 1) for n in range(8)]
    angle = mul(t, _polynomial(mul(t, t), terms[::-1]))
    angle = select(steep, add(angle, math.pi / 4), angle)
    angle = select(less(across, up), sub(math.pi / 2, angle), angle)
    return copy_sign(select(sign_bit(x), sub(math.pi, angle), angle), y)


def other_side(x: Value) -> Value:
    """sqrt(1 - x²)"""
    return unary("sqrt", mul(sub(1, x), add(1, x)))


def hypot(a: Value, b: Value) -> Value:
    x, y = cast(a, F64), cast(b, F64)
    infinite = bitwise_or(equal(absolute(a), math.inf), equal(absolute(b), math.inf))
    return select(infinite, math.inf, cast(unary("sqrt", add(mul(x, x), mul(y, y))), a.type))


def power(x: Value, y: Value) -> Value:
    if not x.is_float:
        return _integer_power(x, y)
    if y.is_constant and y.detail < 0 and -y.detail in (0.5, 1, 2):
        return divide(1, power(x, like(y, -y.detail)))
    if y.is_always(0.5):
        return unary("sqrt", x)
    if y.is_constant and y.detail in range(9):
        return _by_squaring(x, x.program.integer(int(y.detail)))
    return library("exp2", y) if x.is_always(2) else library("pow", x, y)


def _integer_power(x: Value, y: Value) -> Value:
    if x.is_always(2):
        return select(
            bitwise_and(at_most(0, y), less(y, 64)), shift_left(x.program.integer(1), y), 0
        )
    unit = select(cast(bitwise_and(y, 1), BOOL), x, 1)
    return select(less(y, 0), select(equal(absolute(x), 1), unit, 0), _by_squaring(x, y))


def _by_squaring(x: Value, y: Value) -> Value:
    result = like(x, 1)
    for bit in range(y.high.bit_length()):
        result = select(cast(bitwise_and(y, 2**bit), BOOL), mul(result, x), result)
        x = mul(x, x)
    return result
