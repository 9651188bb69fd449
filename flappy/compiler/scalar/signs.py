"""Taking, turning and copying a number's sign."""

from flappy.compiler.scalar.arithmetic import known_within, less, mul, select, sub, unary
from flappy.compiler.scalar.program import F32, I32, I64, LIMITS, Value


def negative(x: Value) -> Value:
    return mul(x, -1) if x.is_float else sub(0, x)


def absolute(x: Value) -> Value:
    if x.is_float:
        return x.program.make("abs", x.type, (x,), None, (0, max(-x.low, x.high)))
    size = select(less(x, 0), negative(x), x)
    return size if x.low == LIMITS[I64][0] else known_within(size, 0, max(-x.low, x.high))


def _bits(x: Value) -> Value:
    return unary("bits", x, I32 if x.type == F32 else I64)


def sign_bit(x: Value) -> Value:
    return less(_bits(x), 0)


def copy_sign(x: Value, sign: Value) -> Value:
    size, sign = _bits(absolute(x)), _bits(sign)
    top_bit = x.program.make("and", sign.type, (sign, x.program.constant(sign.low, sign.type)))
    return unary("bits", x.program.make("or", sign.type, (size, top_bit)), x.type)
