"""Division with rounding, remainders and shifts, as torch has them.

SIMD units can't divide integers. Where the numbers are small enough, float64 does it exactly.
"""

from flappy.compiler.scalar.arithmetic import (
    Operand,
    add,
    at_most,
    bitwise_and,
    bitwise_xor,
    cast,
    clamp,
    divide,
    equal,
    integer_operation,
    known_within,
    less,
    like,
    logical_not,
    mul,
    select,
    sub,
    unary,
)
from flappy.compiler.scalar.program import F32, F64, I32, I64, LIMITS, Value
from flappy.compiler.scalar.signs import absolute, copy_sign, negative

_EXACT_IN_FLOAT64 = 2**50


def shift_right(a: Value, places: Operand) -> Value:
    """Of an integer, by 0 to 63 places."""
    b = like(a, places)
    if b.is_always(0):
        return a
    if b.is_constant and a.type == I64 and a.within(0, 2**32 - 1) and b.detail < 32:
        return bitwise_and(shift_right(cast(a, I32), b), 2 ** (32 - b.detail) - 1)
    b = clamp(b, 0, 31 if a.type == I32 else 63)
    corners = [x >> y for x in (a.low, a.high) for y in (b.low, b.high)]
    return integer_operation("shr", a, b, min(corners), max(corners))


def shift_left(a: Value, places: Operand) -> Value:
    """Of an integer, by 0 to 63 places."""
    b = clamp(like(a, places), 0, 63)
    if b.is_constant and b.detail < 63:
        return mul(a, 2**b.detail)
    corners = [x << y for x in (a.low, a.high) for y in (b.low, b.high)]
    return integer_operation("shl", a, b, min(corners), max(corners))


def _is_power_of_two(b: Value) -> bool:
    return b.is_constant and b.detail > 0 and b.detail.bit_count() == 1


def _opposite_signs(remainder: Value, b: Value) -> Value:
    signs_differ = bitwise_xor(less(remainder, 0), less(b, 0))
    return bitwise_and(logical_not(equal(remainder, 0)), signs_differ)


def _exact_shift(highest: int, divisor: int) -> int | None:
    """An n for which `x * ceil(2**n / divisor) >> n` is `x // divisor`, within 32 bits."""
    for places in range(1, 31):
        factor = -(-(2**places) // divisor)
        if highest * (factor * divisor - 2**places) < 2**places and highest * factor < 2**31:
            return places
    return None


def floor_divide(a: Value, b: Value) -> Value:
    """An integer `b` must not be 0."""
    if a.is_float:
        left = truncated_remainder(a, b)
        quotient = divide(sub(a, left), b)
        quotient = select(_opposite_signs(left, b), sub(quotient, 1), quotient)
        whole = unary("floor", quotient)  # the quotient may have been rounded to just below it
        whole = select(less(0.5, sub(quotient, whole)), add(whole, 1), whole)
        return select(equal(b, 0), divide(a, b), copy_sign(whole, divide(a, b)))
    if _is_power_of_two(b):
        return shift_right(a, b.detail.bit_length() - 1)
    if b.is_constant and b.low > 0 and a.low < 0 and a.high - a.low + b.low <= LIMITS[I32][1]:
        below = -(a.low // b.low)  # dividing is quicker if nothing is negative
        return sub(floor_divide(cast(add(a, below * b.low), I32), b), below)
    reach = max(-a.low, a.high)
    corners = [x // y for x in (a.low, a.high) for y in (b.low, b.high)] if b.low > 0 else []
    low, high = min(corners, default=-reach), max(corners, default=reach)
    small = max(reach, -b.low, b.high) < _EXACT_IN_FLOAT64
    if b.is_constant and b.low > 0 and a.low >= 0 and (places := _exact_shift(a.high, b.low)):
        quotient = shift_right(mul(a, -(-(2**places) // b.low)), places)
    elif b.is_constant and b.low > 0 and (a.type == I32 or not small):  # LLVM multiplies instead
        sign = shift_right(a, 63)
        positive = known_within(bitwise_xor(a, sign), 0, max(a.high, ~a.low))
        quotient = bitwise_xor(integer_operation("quotient", positive, b, 0, positive.high), sign)
    elif small:
        x = cast(a, F64)
        ratio = mul(add(x, 0.5), 1 / b.detail) if corners and b.is_constant else None
        quotient = cast(unary("floor", ratio or divide(x, cast(b, F64))), I64)
    else:
        divisor = select(equal(b, -1), 1, b)  # the lowest int64 over -1 would end the process
        quotient = integer_operation("quotient", a, divisor, *LIMITS[I64])
        left = sub(a, mul(quotient, divisor))
        quotient = select(equal(b, -1), negative(a), quotient)
        return sub(quotient, cast(_opposite_signs(left, b), I32))
    quotient = known_within(quotient, low, high)
    if quotient.number > a.number:
        a.program.quotients[quotient] = a, b
    return quotient


def remainder(a: Value, b: Value) -> Value:
    """Python's `%`: it has the sign of `b`."""
    if a.is_float:
        left = truncated_remainder(a, b)
        return select(_opposite_signs(left, b), add(left, b), left)
    if a.within(0, b.low - 1):
        return a
    if _is_power_of_two(b):
        return bitwise_and(a, b.detail - 1)
    left = sub(a, mul(floor_divide(a, b), b))
    return known_within(left, min(0, b.low + 1), max(0, b.high - 1))


def truncated_remainder(a: Value, b: Value) -> Value:
    """C's `fmod`: it has the sign of `a`."""
    if not a.is_float:
        left = remainder(a, b)
        return select(_opposite_signs(left, a), sub(left, b), left)
    x, y = cast(a, F64), cast(b, F64)
    slow = cast(a.program.make("fmod", F64, (x, y)), a.type)
    if a.type == F64:
        return slow
    quotient = unary("trunc", divide(x, y))
    size = absolute(cast(quotient, F32))
    exact = bitwise_and(less(size, 2**24), at_most(absolute(b), 1e38))  # and neither is NaN
    return select(exact, copy_sign(cast(sub(x, mul(quotient, y)), F32), a), slow)


def truncated_divide(a: Value, b: Value) -> Value:
    if a.is_float:
        return unary("trunc", divide(a, b))
    return add(floor_divide(a, b), cast(_opposite_signs(remainder(a, b), a), I32))
