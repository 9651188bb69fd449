"""The operations along an axis: sums, extremes, sorting and products of matrices."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import maths
from flappy.compiler.scalar.program import I32, MAX_OPERATIONS, TooLarge, Value
from flappy.compiler.tracing.call import Call, Handler
from flappy.compiler.tracing.refusals import refusal
from flappy.compiler.tracing.trace import Values, each

Row = Sequence[Value]


def _along(values: Values, dims: Any, function: Callable[[Row], Any]) -> Values:
    """Apply the function to each row along these axes, or along all. Its results come last."""
    values = np.atleast_1d(values)
    dims = [dims] if isinstance(dims, int) else list(dims or range(values.ndim))
    rows = np.moveaxis(values, dims, range(-len(dims), 0))
    others = rows.shape[: -len(dims)]
    results = np.array([function(list(row)) for row in rows.reshape(math.prod(others), -1)], object)
    return results.reshape(others + results.shape[1:])


def _folded(function: a.Binary, row: Row) -> Value:
    """In halves, so that the processor can work on several at once."""
    half = (len(row) + 1) // 2
    if len(row) == 1:
        return row[0]
    return function(_folded(function, row[:half]), _folded(function, row[half:]))


_total = functools.partial(_folded, a.add)


def _dot(xs: Row, ys: Row, total: Value | None = None) -> Value:
    for x, y in zip(xs, ys, strict=True):
        total = a.mul(x, y) if total is None else a.multiply_add(x, y, total)
    assert total
    return total


def _norm(row: Row, order: float) -> Value:
    sizes = [a.absolute(x) for x in row]
    if order == 2:
        return a.unary("sqrt", _dot(row, row))
    if order == 0:
        return _total([a.select(a.equal(x, 0), a.like(x, 0), 1) for x in row])
    if math.isinf(order):
        return _folded(a.maximum if order > 0 else a.minimum, sizes)
    total = _total([maths.power(x, a.like(x, order)) for x in sizes])
    return maths.power(total, a.like(total, 1 / order))


def _variance(call: Call) -> Any:
    def spread(row: Row) -> Value:
        mean = a.divide(_total(row), len(row))
        offsets = [a.sub(x, mean) for x in row]
        variance = a.divide(_dot(offsets, offsets), max(0, len(row) - call.get("correction", 1)))
        return a.unary("sqrt", variance) if call.name == "std" else variance

    return _reduce(spread, call)


def _reduce(function: Callable[[Row], Value], call: Call) -> Any:
    return call.gives(_along(call.read(call.args[0]), call.get("dim"), function))


def _truth(function: a.Binary, call: Call) -> Any:
    truths = call.trace.read(call.args[0], torch.bool)
    if call.name == "count_nonzero":
        truths = each(lambda truth: a.cast(truth, I32), truths)
    return call.gives(_along(truths, call.get("dim"), functools.partial(_folded, function)))


def _before(x: Value, y: Value, largest_first: bool) -> Value:
    """Whether x comes strictly before y, if NaN is the largest."""
    x, y = (y, x) if largest_first else (x, y)
    return a.bitwise_and(a.logical_not(a.at_most(y, x)), a.equal(x, x))


def _extreme(call: Call) -> Any:
    """The first of equals wins, and a NaN wins over any number."""
    largest = call.name.endswith("max")

    def best(row: Row) -> tuple[Value, Value]:
        value, index = row[0], row[0].program.integer(0)
        for place, x in enumerate(row[1:], 1):
            no_better = a.at_most(x, value) if largest else a.at_most(value, x)
            stays = a.bitwise_or(no_better, a.is_nan(value))
            value, index = a.select(stays, value, x), a.select(stays, index, place)
        return value, index

    found = _along(call.trace.read(call.args[0]), call.get("dim"), best)
    if call.name.startswith("arg"):
        return call.gives(found[..., 1])
    return call.gives(*[found[..., 0], found[..., 1]][: 1 + (call.get("dim") is not None)])


def _sort(call: Call) -> Any:
    largest_first, dim = call.get("descending") or call.get("largest"), call.get("dim", -1)

    def by_swaps(row: Row) -> list[tuple[Value, ...]]:
        """Swapping only neighbours keeps equals in their order. Each pass settles one place."""
        pairs: list[tuple[Value, ...]] = [(x, x.program.integer(i)) for i, x in enumerate(row)]
        wanted = call.get("k", len(row))
        for settled in range(wanted):
            for i in range(len(row) - 1, settled, -1):
                swap = _before(pairs[i][0], pairs[i - 1][0], largest_first)
                both = list(zip(pairs[i - 1], pairs[i], strict=True))
                pairs[i - 1] = tuple(a.select(swap, y, x) for x, y in both)
                pairs[i] = tuple(a.select(swap, x, y) for x, y in both)
        return pairs[:wanted]

    found = _along(call.read(call.args[0]), dim, by_swaps)
    return call.gives(*(np.moveaxis(found[..., part], -1, dim) for part in (0, 1)))


def _row_to_row(function: Callable[[Row], Row], call: Call) -> Any:
    dim = call.get("dim")
    return call.gives(np.moveaxis(_along(call.read(call.args[0]), dim, function), -1, dim))


def _softmax(row: Row) -> Row:
    most = _folded(a.maximum, row)
    powers = [maths.exp(a.sub(x, most)) for x in row]
    return [a.divide(power, _total(powers)) for power in powers]


def _rank(call: Call) -> Any:
    """How many boundaries come before each value."""
    values, edges = call.args[:2] if call.name == "bucketize" else call.args[1::-1]
    if call.get("sorter") is not None:
        raise refusal("gives `searchsorted` a sorter", "sort the boundaries first")
    dtype, right = (
        torch.result_type(values, edges),
        call.get("right") or call.get("side") == "right",
    )
    x, bounds = call.trace.read(values, dtype), call.trace.read(edges, dtype)
    stops = each(a.less if right else a.at_most, x[..., None], bounds[..., None, :])
    passed = each(lambda stop: a.cast(a.logical_not(stop), I32), stops)
    return call.gives(_along(passed, -1, _total))


def _product(call: Call) -> Any:
    *added, left, right = (call.read(arg) for arg in call.args)
    left = each(a.mul, left, call.get("alpha", 1))
    start = each(a.mul, added[0], call.get("beta", 1)) if added else None
    if right.ndim == 1:
        return call.gives(_dots(left, right, start))
    return call.gives(_dots(left[..., None, :], np.swapaxes(right, -1, -2)[..., None, :, :], start))


def _dots(left: Values, right: Values, start: Values | None) -> Values:
    """Along the last axes. The others broadcast."""
    if np.broadcast(left, right).size > 4 * MAX_OPERATIONS:
        raise TooLarge
    pairs = np.stack(np.broadcast_arrays(left, right), -2)
    results: Any = np.broadcast_to(np.asarray(start, object), pairs.shape[:-2]).copy()
    for place in np.ndindex(results.shape):
        results[place] = _dot(pairs[place][0], pairs[place][1], results[place])
    return results


def _distances(call: Call) -> Any:
    these, those = map(call.read, call.args[:2])
    offsets = each(a.sub, these[..., None, :], those[..., None, :, :])
    return call.gives(_along(offsets, -1, lambda row: _norm(row, call.get("p"))))


def _windows(call: Call, size: Sequence[int], stride: Any, padding: Any, fill: float) -> Values:
    """The windows [N, channels, ..., *size] of the first argument."""
    picture, axes = call.read(call.args[0]), len(size)
    if call.get("transposed") or call.get("ceil_mode") or {*call.get("dilation", [1])} != {1}:
        raise refusal(f"uses a rare option of `{call.name}`", "write it with slices")
    margins = [(0, 0)] * (picture.ndim - axes) + [(p, p) for p in np.broadcast_to(padding, axes)]
    padded = np.pad(picture, margins, constant_values=call.read(fill).item())
    windows = np.lib.stride_tricks.sliding_window_view(padded, size, tuple(range(-axes, 0)))
    steps: list[Any] = [slice(None, None, step) for step in np.broadcast_to(stride, axes)]
    return windows[tuple([..., *steps] + [slice(None)] * axes)]


def _convolution(call: Call) -> Any:
    weight, groups = call.read(call.get("weight")), call.get("groups")
    size, filters = weight.shape[2:], len(weight)
    windows = _windows(call, size, call.get("stride"), call.get("padding"), 0)
    windows = windows.reshape(len(windows), groups, 1, weight.shape[1], -1, math.prod(size))
    rows = np.swapaxes(windows, 3, 4).reshape(*windows.shape[:3], -1, weight[0].size)
    bias = None if call.get("bias") is None else call.read(call.get("bias")).reshape(groups, -1, 1)
    return call.gives(_dots(rows, weight.reshape(groups, filters // groups, 1, -1), bias))


def _max_pool(call: Call) -> Any:
    size = np.broadcast_to(call.get("kernel_size"), 2).tolist()
    lowest = -math.inf if call.args[0].is_floating_point() else torch.iinfo(call.args[0].dtype).min
    windows = _windows(call, size, call.get("stride") or size, call.get("padding"), lowest)
    most = _along(windows, [-2, -1], functools.partial(_folded, a.maximum))
    return call.gives(most, call.trace.read(0))  # the indices are for gradients


def _average_pool(call: Call) -> Any:
    if not call.get("count_include_pad"):
        raise refusal("uses a rare option of `avg_pool2d`", "write it with slices")
    size = np.broadcast_to(call.get("kernel_size"), 2).tolist()
    windows = _windows(call, size, call.get("stride") or size, call.get("padding"), 0)
    cells = call.get("divisor_override", math.prod(size))
    return call.gives(_along(windows, [-2, -1], lambda row: a.divide(_total(row), cells)))


_FOLDS = {"sum": a.add, "prod": a.mul, "amax": a.maximum, "amin": a.minimum}
_ROW_TO_ROW: dict[str, Callable[[Row], Row]] = {
    "cumsum": lambda row: list(itertools.accumulate(row, a.add)),
    "cumprod": lambda row: list(itertools.accumulate(row, a.mul)),
    "_softmax": _softmax,
}
HANDLERS: dict[str, Handler] = {
    **{n: functools.partial(_reduce, functools.partial(_folded, f)) for n, f in _FOLDS.items()},
    **{name: functools.partial(_row_to_row, function) for name, function in _ROW_TO_ROW.items()},
    **dict.fromkeys(("max", "min", "argmax", "argmin"), _extreme),
    **dict.fromkeys(("sort", "topk"), _sort),
    **dict.fromkeys(("var", "std"), _variance),
    **dict.fromkeys(("bucketize", "searchsorted"), _rank),
    **dict.fromkeys(("dot", "mv", "mm", "bmm", "addmv", "addmm", "baddbmm"), _product),
    "any": functools.partial(_truth, a.bitwise_or),
    "all": functools.partial(_truth, a.bitwise_and),
    "count_nonzero": functools.partial(_truth, a.add),
    "mean": functools.partial(_reduce, lambda row: a.divide(_total(row), len(row))),
    "linalg_vector_norm": lambda call: _reduce(lambda row: _norm(row, call.get("ord")), call),
    "_cdist_forward": _distances,
    "avg_pool2d": _average_pool,
    "convolution": _convolution,
    "max_pool2d_with_indices": _max_pool,
}
