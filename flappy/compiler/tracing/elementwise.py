"""The operations that work on each number by itself."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import division, maths, signs
from flappy.compiler.scalar.program import BOOL, F64, Value
from flappy.compiler.tracing import bits
from flappy.compiler.tracing.call import Call, Handler
from flappy.compiler.tracing.lazy import chosen
from flappy.compiler.tracing.traced import Traced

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
    way, near = a.sub(end, start), a.less(signs.absolute(weight), 0.5)
    share = a.select(near, weight, a.sub(weight, 1))
    return a.multiply_add(share, way, a.select(near, start, end))


_RARE = ("exp2", "expm1", "log2", "log10", "log1p", "sinh", "cosh", "erf")
# Each takes its arguments in the dtype of its result.
_FUNCTIONS: dict[str, Function] = {
    "mul": a.mul,
    "neg": signs.negative,
    "abs": signs.absolute,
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
    "copysign": signs.copy_sign,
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
    "isinf": lambda x: a.equal(signs.absolute(a.cast(x, F64)), math.inf),
    "signbit": lambda x: signs.sign_bit(x) if x.is_float else a.less(x, 0),
}
_FUNCTIONS |= {f"logical_{op}": _FUNCTIONS[f"bitwise_{op}"] for op in ("and", "or", "xor", "not")}


def _function(function: Function, call: Call) -> Any:
    return call.maps(function, *call.args)


def _test(function: Function, call: Call) -> Any:
    return call.maps(function, *call.args, dtype=torch.result_type(call.args[0], call.args[-1]))


def adder(call: Call) -> Function:
    """A network's products and sums are rounded together, as in a product of matrices."""
    return a.contracted_add if call.trace.in_network else a.add


def _sum(call: Call) -> Any:
    x, y = call.args[1::-1] if call.name == "rsub" else call.args[:2]
    function, alpha = adder(call) if call.name == "add" else a.sub, call.get("alpha", 1)
    if alpha == 1:
        return call.maps(function, x, y)
    return call.maps(lambda x, y, alpha: function(x, a.mul(y, alpha)), x, y, alpha)


def _division(call: Call) -> Any:
    function = {
        None: a.divide,
        "floor": division.floor_divide,
        "trunc": division.truncated_divide,
        "floor_divide": division.floor_divide,
        "remainder": division.remainder,
        "fmod": division.truncated_remainder,
    }[call.get("rounding_mode") if call.name == "div" else call.name]

    if call.dtype.is_floating_point:
        return call.maps(function, *call.args[:2])
    check = call.trace.checker("divides a whole number by zero")

    def divided(x: Value, divisor: Value) -> Value:
        zero = a.equal(divisor, 0)
        safe = a.maximum(divisor, 1) if divisor.low >= 0 else a.select(zero, 1, divisor)
        return function(x, check(safe, zero))

    return call.maps(divided, *call.args[:2])


def _shift(call: Call) -> Any:
    """Too many places, or fewer than none, shift every bit out."""
    width, left = 8 * call.real.element_size(), "left" in call.name or "lshift" in call.name

    def shifted(x: Value, places: Value) -> Value:
        usual = a.bitwise_and(a.at_most(0, places), a.less(places, width))
        if left:
            return a.select(usual, division.shift_left(x, a.minimum(places, width - 1)), 0)
        return division.shift_right(x, a.select(usual, places, 63))

    return _function(shifted, call)


def _where(call: Call) -> Any:
    if call.name == "masked_fill":
        no, condition, yes = call.args
    else:
        condition, yes, no = call.args
    mask, of_bools = call.trace.traced(condition, torch.bool), call.dtype == torch.bool
    return call.gives(where(mask, call.traced(yes), call.traced(no), of_bools))


def where(condition: Traced, yes: Traced, no: Traced, of_bools: bool) -> Traced:
    is_known = condition.size == 1 and condition.item().is_constant
    if of_bools and not is_known and not yes.equals(no) and bits.suit([condition, yes, no]):
        return bits.combined(a.select, condition, yes, no)
    return chosen(condition, yes, no)


def _clamp(call: Call) -> Any:
    x, low, high = call.args
    if low is None or high is None:
        return call.maps(*((a.minimum, x, high) if low is None else (a.maximum, x, low)))
    return call.maps(a.clamp, x, low, high)


def _round(call: Call) -> Any:
    scale, nearest = 10.0 ** abs(decimals := call.get("decimals", 0)), _rounding("round")
    there, back = (a.mul, a.divide) if decimals > 0 else (a.divide, a.mul)
    return _function(
        lambda x: back(nearest(there(x, scale)), scale) if decimals else nearest(x), call
    )


def _nan_to_num(call: Call) -> Any:
    def replaced(x: Value) -> Value:
        if not x.is_float:
            return x
        most = torch.finfo(call.dtype).max
        y = a.select(a.equal(x, math.inf), call.get("posinf", most), x)
        y = a.select(a.equal(x, -math.inf), call.get("neginf", -most), y)
        return a.select(a.is_nan(x), call.get("nan", 0), y)

    return call.maps(replaced, call.args[0])


def _tanh(call: Call) -> Any:
    return _function(maths.nearly_tanh if call.trace.in_network else maths.tanh, call)


def _copy_of(argument: int) -> Callable[[Call], Tensor]:
    return lambda call: call.gives(call.traced(call.args[argument]))


_SHIFTS = ("bitwise_left_shift", "bitwise_right_shift", "__lshift__", "__rshift__")
HANDLERS: dict[str, Handler] = {
    **{name: functools.partial(_function, function) for name, function in _FUNCTIONS.items()},
    **{name: functools.partial(_test, function) for name, function in _TESTS.items()},
    **dict.fromkeys(("add", "sub", "rsub"), _sum),
    **dict.fromkeys(("div", "floor_divide", "remainder", "fmod"), _division),
    **dict.fromkeys(_SHIFTS, _shift),
    **dict.fromkeys(("where", "masked_fill"), _where),
    **dict.fromkeys(("clone", "_to_copy"), _copy_of(0)),
    **dict.fromkeys(("copy", "fill"), _copy_of(1)),
    "zero": lambda call: call.real,
    "tanh": _tanh,
    "clamp": _clamp,
    "round": _round,
    "nan_to_num": _nan_to_num,
}
