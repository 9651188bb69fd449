"""The operations that fold an axis into one number: sums, extremes and norms."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import maths, signs
from flappy.compiler.scalar.loops import common_form
from flappy.compiler.scalar.program import BOOL, I32, I64, LIMITS, Value
from flappy.compiler.tracing import bits
from flappy.compiler.tracing.call import Call, Handler
from flappy.compiler.tracing.lazy import Fold, Lazy, Row, State, mapped, reduced
from flappy.compiler.tracing.refusals import refusal
from flappy.compiler.tracing.trace import dtype_name
from flappy.compiler.tracing.traced import Traced


def _in_halves(function: a.Binary, row: Row) -> Value:
    """So that the processor can work on several at once."""
    half = (len(row) + 1) // 2
    if len(row) == 1:
        return row[0]
    return function(_in_halves(function, row[:half]), _in_halves(function, row[half:]))


def _folding(function: a.Binary, begin: Callable[[int, Row], tuple[Any, Any]]) -> Fold:
    """`begin` gives the number to start from, and the bounds of the result."""

    def advance(state: State | None, places: Row, row: Row) -> State:
        piece = _in_halves(function, row)
        return [function(state[0], piece) if state else piece]

    def first(length: int, row: Row) -> list:
        number, bounds = begin(length, row)
        return [(a.like(row[0], number), bounds)]

    return Fold(advance, first)


def _from_zero(length: int, row: Row) -> tuple[Any, Any]:
    type, (low, high) = common_form(row)
    if type == BOOL:
        return 0, LIMITS[BOOL]
    slack = 2 if row[0].is_float else 1
    return 0, (min(0, slack * length * low), max(0, slack * length * high))


def _from_one(length: int, row: Row) -> tuple[Any, Any]:
    return 1, LIMITS[I64 if row[0].type == I32 else row[0].type]


def _from_an_end(end: int, length: int, row: Row) -> tuple[Any, Any]:
    _, bounds = common_form(row)
    return bounds[end], bounds


SUM, PRODUCT = _folding(a.add, _from_zero), _folding(a.mul, _from_one)
MOST = _folding(a.maximum, functools.partial(_from_an_end, 0))
LEAST = _folding(a.minimum, functools.partial(_from_an_end, 1))


def _dot(state: State | None, places: Row, xs: Row, ys: Row) -> State:
    total = state[0] if state else None
    for x, y in zip(xs, ys, strict=True):
        total = a.mul(x, y) if total is None else a.multiply_add(x, y, total)
    assert total
    return [total]


def _sum_of_products(state: State | None, places: Row, row: Row) -> State:
    return [functools.reduce(a.contracted_add, [*(state or ()), *row])]


def _unbounded_zero(length: int, row: Row, *others: Row) -> list:
    return [(a.like(row[0], 0), _from_one(length, row)[1])]


DOT = Fold(_dot, _unbounded_zero)


def _best(largest: bool) -> Fold:
    """The best number and its place. The first of equals wins, and a NaN wins over any number."""

    def advance(state: State | None, places: Row, row: Row) -> State:
        value, index = state or (row[0], places[0])
        for place, x in list(zip(places, row, strict=True))[0 if state else 1 :]:
            no_better = a.at_most(x, value) if largest else a.at_most(value, x)
            stays = a.bitwise_or(no_better, a.is_nan(value))
            value, index = a.select(stays, value, x), a.select(stays, index, place)
        return value, index

    def begin(length: int, row: Row) -> list:
        first_place = row[0].program.integer(0), (0, length - 1)
        return [*(MOST if largest else LEAST).begin(length, row), first_place]

    return Fold(advance, begin)


def along(tensor: Traced, dims: Any) -> tuple[Traced, int]:
    """The tensor with these axes last, and how many they are. None stands for all."""
    tensor = tensor.moved(np.atleast_1d)
    dims = [dims] if isinstance(dims, int) else list(dims or range(len(tensor.shape)))
    dims = sorted(dim % len(tensor.shape) for dim in dims)
    return tensor.moved(lambda x: np.moveaxis(x, dims, range(-len(dims), 0))), len(dims)


def folded(fold: Fold, tensor: Traced, dims: Any, part: int = 0) -> Traced:
    """The result keeps the folded axes, with a size of 1."""
    rows, axes = along(tensor, dims)
    dims = range(axes) if axes == len(rows.shape) else dims
    kept = np.array(tensor.shape or [1])
    kept[np.array(dims)] = 1
    return reduced(fold, [rows], axes, part=part).reshape(kept.tolist())


def _on_bits(flags: Traced | None, dims: Any, how: str) -> Traced | None:
    """`any`, `all` or `sum`, a word at a time, if the bools are bits."""
    if flags is None or not bits.has_words(flags) or flags.size > bits.MOST:
        return None
    rows, axes = along(flags, dims)
    rows = rows.reshape([-1, math.prod(rows.shape[-axes:])])
    return bits.along_rows(rows, how) if how != "sum" or len(rows.labels) <= bits.BITS else None


def _flags_in(call: Call) -> Traced | None:
    """The first argument as bools, if it is bools, or has just been converted from them."""
    tensor = call.trace.traced(call.args[0])
    if call.args[0].dtype == torch.bool:
        return tensor
    (source, _, places), *others = tensor.parts()
    if isinstance(source, Lazy) and source.flags and not others:
        return source.flags.reshape([-1])[places]
    return None


def _total(call: Call) -> Traced:
    if counts := _on_bits(_flags_in(call), call.get("dim"), "sum"):
        return mapped(functools.partial(a.cast, dtype=dtype_name(call.dtype)), counts)
    fold = Fold(_sum_of_products, _unbounded_zero) if call.trace.in_network else SUM
    return call.wrapped(folded(fold, call.traced(call.args[0]), call.get("dim")))


def _mean(call: Call) -> Any:
    count = call.args[0].numel() // call.real.numel()
    return call.gives(mapped(lambda total: a.divide(total, count), _total(call)))


def _fold(fold: Fold, call: Call) -> Any:
    return call.gives(call.wrapped(folded(fold, call.traced(call.args[0]), call.get("dim"))))


def _truth(call: Call) -> Any:
    how = {"amax": "any", "amin": "all", "count_nonzero": "sum"}.get(call.name, call.name)
    flags, dims = call.trace.traced(call.args[0], torch.bool), call.get("dim")
    if not (result := _on_bits(flags, dims, how)):
        flags = mapped(lambda flag: a.cast(flag, I32), flags) if how == "sum" else flags
        result = folded({"any": MOST, "all": LEAST, "sum": SUM}[how], flags, dims)
    if how != "sum" and not call.real.dim():
        call.trace.in_a_batch[result.item()] = how == "any"
    if call.dtype == torch.uint8:
        result = mapped(lambda flag: a.cast(flag, I32), result)
    return call.gives(result)


def _extreme(call: Call) -> Any:
    tensor, largest = call.trace.traced(call.args[0]), call.name.endswith("max")
    dims = call.get("dim")
    if call.name in ("amax", "amin") and call.dtype == torch.bool:
        return _truth(call)
    if call.name in ("amax", "amin") or (call.name in ("max", "min") and dims is None):
        return call.gives(folded(MOST if largest else LEAST, tensor, dims))
    parts = [1] if call.name.startswith("arg") else [0, 1]
    return call.gives(*(folded(_best(largest), tensor, dims, part) for part in parts))


def norm(tensor: Traced, dims: Any, order: float) -> Traced:
    if order == 2:
        rows, axes = along(tensor, dims)
        return mapped(functools.partial(a.unary, "sqrt"), reduced(DOT, [rows, rows], axes))
    if order == 0:
        return folded(SUM, mapped(lambda x: a.select(a.equal(x, 0), a.like(x, 0), 1), tensor), dims)
    if math.isinf(order):
        return folded(MOST if order > 0 else LEAST, mapped(signs.absolute, tensor), dims)
    powers = mapped(lambda x: maths.power(signs.absolute(x), a.like(x, order)), tensor)
    return mapped(lambda x: maths.power(x, a.like(x, 1 / order)), folded(SUM, powers, dims))


def _variance(call: Call) -> Any:
    tensor, dims = call.traced(call.args[0]), call.get("dim")
    count = tensor.size // call.real.numel()
    mean = mapped(lambda total: a.divide(total, count), folded(SUM, tensor, dims))
    rows, axes = along(mapped(a.sub, tensor, mean), dims)

    def spread(squares: Value) -> Value:
        variance = a.divide(squares, max(0, count - call.get("correction", 1)))
        return a.unary("sqrt", variance) if call.name == "std" else variance

    return call.gives(mapped(spread, reduced(DOT, [rows, rows], axes)))


def _softmax(call: Call) -> Any:
    tensor, dim = call.traced(call.args[0]), call.get("dim")
    powers = mapped(lambda x, most: maths.exp(a.sub(x, most)), tensor, folded(MOST, tensor, dim))
    return call.gives(mapped(a.divide, powers, folded(SUM, powers, dim)))


def _rank(call: Call) -> Any:
    """How many boundaries come before each value."""
    values, edges = call.args[:2] if call.name == "bucketize" else call.args[1::-1]
    if call.get("sorter") is not None:
        raise refusal("gives `searchsorted` a sorter", "sort the boundaries first")
    dtype = torch.result_type(values, edges)
    stops = a.less if call.get("right") or call.get("side") == "right" else a.at_most
    x, bounds = call.trace.traced(values, dtype), call.trace.traced(edges, dtype)
    passed = mapped(
        lambda *pair: a.cast(a.logical_not(stops(*pair)), I32), x[..., None], bounds[..., None, :]
    )
    return call.gives(folded(SUM, passed, -1))


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("max", "min", "amax", "amin", "argmax", "argmin"), _extreme),
    **dict.fromkeys(("any", "all", "count_nonzero"), _truth),
    **dict.fromkeys(("var", "std"), _variance),
    **dict.fromkeys(("bucketize", "searchsorted"), _rank),
    "sum": lambda call: call.gives(_total(call)),
    "prod": functools.partial(_fold, PRODUCT),
    "mean": _mean,
    "linalg_vector_norm": lambda call: call.gives(
        norm(call.traced(call.args[0]), call.get("dim"), call.get("ord"))
    ),
    "_softmax": _softmax,
}
