"""The operations that work on each number by itself."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import division, maths
from flappy.compiler.scalar.program import BOOL, F64, Value
from flappy.compiler.tracing.call import Call, Handler
from flappy.compiler.tracing.trace import each

Function = Callable[..., Value]


def _rounding(op: str) -> Function:
    def rounded(x: Value) -> Value:
        bounds = (x.low - 1, x.high + 1)
        return x.program.make(op, x.type, (x,), None, bounds) if x.is_float else x

    return rounded


def _sign(x: Value) -> Value:
    if x.type == BOOL:
        return x
    return a.sub(a.cast(a.less(0, x), x.type), a.cast(a.less(x, 0), x.type))


def _lerp(start: Value, end: Value, weight: Value) -> Value:
    way, near = a.sub(end, start), a.less(a.absolute(weight), 0.5)
    share = a.select(near, weight, a.sub(weight, 1))
    return a.multiply_add(share, way, a.select(near, start, end))


_RARE = ("exp2", "expm1", "log2", "log10", "log1p", "sinh", "cosh", "erf")
# Each takes its arguments in the dtype of its result.
_FUNCTIONS: dict[str, Function] = {
    "mul": a.mul,
    "neg": a.negative,
    "abs": a.absolute,
    "sign": _sign,
    "sgn": _sign,
    "minimum": a.minimum,
    "maximum": a.maximum,
    "clamp_min": a.maximum,
    "clamp_max": a.minimum,
    "hardtanh": a.clamp,
    "relu": lambda x: a.maximum(x, 0),
    "leaky_relu": lambda x, slope: a.select(a.less(0, x), x, a.mul(x, slope)),
    "bitwise_and": a.bitwise_and,
    "bitwise_or": a.bitwise_or,
    "bitwise_xor": a.bitwise_xor,
    "bitwise_not": lambda x: a.logical_not(x) if x.type == BOOL else a.bitwise_xor(x, -1),
    **{op: _rounding(op) for op in ("floor", "ceil", "trunc")},
    "frac": lambda x: a.sub(x, a.unary("trunc", x)),
    "reciprocal": lambda x: a.divide(1, x),
    "sqrt": lambda x: a.unary("sqrt", x),
    "rsqrt": lambda x: a.divide(1, a.unary("sqrt", x)),
    "pow": maths.power,
    "hypot": maths.hypot,
    "copysign": a.copy_sign,
    "lerp": _lerp,
    "exp": maths.exp,
    "log": maths.log,
    "sin": lambda x: maths.sin_and_cos(x)[0],
    "cos": lambda x: maths.sin_and_cos(x)[1],
    "tan": lambda x: a.divide(*maths.sin_and_cos(x)),
    "asin": lambda x: maths.atan2(x, maths.other_side(x)),
    "acos": lambda x: maths.atan2(maths.other_side(x), x),
    "atan": lambda x: maths.atan2(x, a.like(x, 1)),
    "atan2": maths.atan2,
    "sigmoid": maths.sigmoid,
    **{name: functools.partial(maths.library, name) for name in _RARE},
}
# These give bools, and take their arguments in the dtype that those have in common.
_TESTS: dict[str, Function] = {
    "eq": a.equal,
    "ne": lambda x, y: a.logical_not(a.equal(x, y)),
    "lt": a.less,
    "le": a.at_most,
    "gt": lambda x, y: a.less(y, x),
    "ge": lambda x, y: a.at_most(y, x),
    "isnan": a.is_nan,
    "isinf": lambda x: a.equal(a.absolute(a.cast(x, F64)), math.inf),
    "signbit": lambda x: a.sign_bit(x) if x.is_float else a.less(x, 0),
}
_FUNCTIONS |= {f"logical_{op}": _FUNCTIONS[f"bitwise_{op}"] for op in ("and", "or", "xor", "not")}


def mapped(function: Function, call: Call) -> Any:
    return call.gives(each(function, *map(call.read, call.args)))


def _test(function: Function, call: Call) -> Any:
    dtype = torch.result_type(call.args[0], call.args[-1])
    return call.gives(each(function, *(call.trace.read(arg, dtype) for arg in call.args)))


def _sum(call: Call) -> Any:
    x, y = map(call.read, call.args[:2])
    x, y = (y, x) if call.name == "rsub" else (x, y)
    if (alpha := call.get("alpha", 1)) != 1:
        y = each(a.mul, y, call.read(alpha))
    return call.gives(each(a.add if call.name == "add" else a.sub, x, y))


def _division(call: Call) -> Any:
    function = {
        None: a.divide,
        "floor": division.floor_divide,
        "trunc": division.truncated_divide,
        "floor_divide": division.floor_divide,
        "remainder": division.remainder,
        "fmod": division.truncated_remainder,
    }[call.get("rounding_mode") if call.name == "div" else call.name]

    def nonzero(divisor: Value) -> Value:
        if divisor.is_float:
            return divisor
        zero = a.equal(divisor, 0)
        safe = a.maximum(divisor, 1) if divisor.low >= 0 else a.select(zero, 1, divisor)
        return call.trace.checked(safe, zero, "divides a whole number by zero")

    top, bottom = map(call.read, call.args[:2])
    return call.gives(each(function, top, each(nonzero, bottom)))


def _shift(call: Call) -> Any:
    """Too many places, or fewer than none, shift every bit out."""
    bits, left = 8 * call.real.element_size(), "left" in call.name or "lshift" in call.name

    def shifted(x: Value, places: Value) -> Value:
        usual = a.bitwise_and(a.at_most(0, places), a.less(places, bits))
        if left:
            return a.select(usual, division.shift_left(x, a.minimum(places, bits - 1)), 0)
        return division.shift_right(x, a.select(usual, places, 63))

    return mapped(shifted, call)


def _where(call: Call) -> Any:
    if call.name == "masked_fill":
        no, condition, yes = call.args
    else:
        condition, yes, no = call.args
    mask = call.trace.read(condition, torch.bool)
    return call.gives(each(a.select, mask, call.read(yes), call.read(no)))


def _clamp(call: Call) -> Any:
    values = call.read(call.args[0])
    for limit, function in zip(call.args[1:], (a.maximum, a.minimum), strict=True):
        values = values if limit is None else each(function, values, call.read(limit))
    return call.gives(values)


def _round(call: Call) -> Any:
    scale, nearest = 10.0 ** abs(decimals := call.get("decimals", 0)), _rounding("round")
    there, back = (a.mul, a.divide) if decimals > 0 else (a.divide, a.mul)
    return mapped((lambda x: back(nearest(there(x, scale)), scale)) if decimals else nearest, call)


def _nan_to_num(call: Call) -> Any:
    def replaced(x: Value) -> Value:
        if not x.is_float:
            return x
        most = torch.finfo(call.real.dtype).max
        y = a.select(a.equal(x, math.inf), call.get("posinf", most), x)
        y = a.select(a.equal(x, -math.inf), call.get("neginf", -most), y)
        return a.select(a.is_nan(x), call.get("nan", 0), y)

    return call.gives(each(replaced, call.read(call.args[0])))


def _copy_of(argument: int) -> Callable[[Call], Tensor]:
    return lambda call: call.gives(call.read(call.args[argument]))


_SHIFTS = ("bitwise_left_shift", "bitwise_right_shift", "__lshift__", "__rshift__")
HANDLERS: dict[str, Handler] = {
    **{name: functools.partial(mapped, function) for name, function in _FUNCTIONS.items()},
    **{name: functools.partial(_test, function) for name, function in _TESTS.items()},
    **dict.fromkeys(("add", "sub", "rsub"), _sum),
    **dict.fromkeys(("div", "floor_divide", "remainder", "fmod"), _division),
    **dict.fromkeys(_SHIFTS, _shift),
    **dict.fromkeys(("where", "masked_fill"), _where),
    **dict.fromkeys(("clone", "_to_copy"), _copy_of(0)),
    **dict.fromkeys(("copy", "fill"), _copy_of(1)),
    "zero": lambda call: call.real,
    "tanh": lambda call: mapped(maths.nearly_tanh if call.trace.in_network else maths.tanh, call),
    "clamp": _clamp,
    "round": _round,
    "nan_to_num": _nan_to_num,
}
