"""Products of matrices, distances between points, and the operations on a picture's windows."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import loops
from flappy.compiler.scalar.program import GENES
from flappy.compiler.tracing.call import Call, Handler
from flappy.compiler.tracing.lazy import FEW, mapped, reduced
from flappy.compiler.tracing.reductions import DOT, MOST, SUM, folded, norm
from flappy.compiler.tracing.refusals import refusal
from flappy.compiler.tracing.traced import Stored, Traced

_WIDE = 2048  # weights; fewer can be copied into each lane, and still fit in the fastest cache


def _product(call: Call) -> Any:
    *added, left, right = map(call.traced, call.args)
    if (alpha := call.get("alpha", 1)) != 1:
        left = mapped(lambda x: a.mul(x, alpha), left)
    start = added[0] if added else None
    if start and (beta := call.get("beta", 1)) != 1:
        start = mapped(lambda x: a.mul(x, beta), start) if beta else None
    left, right = _in_one_piece(left), _in_one_piece(right)
    if len(right.shape) == 1:
        return call.gives(call.wrapped(reduced(DOT, [left, right], 1, start)))
    right = right.moved(_transposed)
    wide = _times_genes(left, right)
    if wide is None and (wide := _times_genes(right, left)):
        wide = wide.moved(_transposed)
    if wide:
        return call.gives(mapped(a.add, wide, start) if start else wide)
    pairs = [left[..., None, :], right[..., None, :, :]]
    return call.gives(call.wrapped(reduced(DOT, pairs, 1, start)))


def _transposed(matrices: np.ndarray) -> np.ndarray:
    return np.swapaxes(matrices, -1, -2)


def _in_one_piece(tensor: Traced) -> Traced:
    """So that a sum's loop need not ask which source each number comes from."""
    if tensor.in_loops and len(tensor.sources()) > 1:
        return tensor.in_memory()
    return tensor


def _times_genes(rows: Traced, weights: Traced) -> Traced | None:
    """`rows @ weights.T`, if those are a wide layer's [units, inputs], as they lie in the genes."""
    (units, inputs), (source, *others) = weights.shape[-2:], weights.sources()
    is_wide = weights.size == units * inputs > _WIDE and min(units, inputs) > FEW
    if others or not is_wide or not isinstance(source, Stored) or source.array.detail != GENES:
        return None
    if rows.size > FEW * inputs or (np.diff(weights.labels.ravel()) != 1).any():
        return None
    start, results = int(weights.labels.flat[0] - source.labels(np.array(0))), []
    for row in rows.labels.reshape(-1, inputs):
        array = Traced(rows.program, row).array()
        sums = reduced(DOT, [Stored(array).whole(), weights.reshape([units, inputs])], 1)
        loop = dataclasses.replace(sums.sources()[0].filling(), product=loops.Product(array, start))
        results.append(Stored(loops.run(loop)[-1]).whole().labels)
    return Traced(rows.program, np.reshape(results, (*rows.shape[:-1], units)))


def _distances(call: Call) -> Any:
    these, those = map(call.traced, call.args[:2])
    offsets = mapped(a.sub, these[..., None, :], those[..., None, :, :])
    return call.gives(norm(offsets, -1, call.get("p")))


def _windows(call: Call, size: Sequence[int], stride: Any, padding: Any, fill: float) -> Traced:
    """The windows [N, channels, ..., *size] of the first argument."""
    picture, axes = call.traced(call.args[0]), len(size)
    if call.get("transposed") or call.get("ceil_mode"):
        raise refusal(f"uses a rare option of `{call.name}`", "write it with slices")
    margins = [(0, 0)] * (len(picture.shape) - axes)
    margins += [(p, p) for p in np.broadcast_to(padding, axes)]
    padded = picture.moved(lambda x: np.pad(x, margins, constant_values=call.traced(fill).labels))
    if padded.is_unrolled or len(padded.sources()) > 1:
        padded = padded.in_memory()
    sliding, steps = np.lib.stride_tricks.sliding_window_view, np.broadcast_to(stride, axes)
    apart = np.broadcast_to(call.get("dilation", 1), axes)
    reach = (np.array(size) - 1) * apart + 1
    windows = padded.moved(lambda labels: sliding(labels, reach, tuple(range(-axes, 0))))
    return windows[(..., *(slice(None, None, step) for step in (*steps, *apart)))]


def _convolution(call: Call) -> Any:
    weight, groups = call.traced(call.get("weight")), call.get("groups")
    filters, channels, *size = weight.shape
    windows, axes = _windows(call, size, call.get("stride"), call.get("padding"), 0), len(size)
    count, _, *positions = windows.shape[:-axes]
    # Both become [N, groups, filters of a group, *positions, channels, *size].
    windows = windows.reshape([count, groups, 1, channels, *positions, *size])
    windows = windows.moved(lambda labels: np.moveaxis(labels, 3, -axes - 1))
    each_filter = [groups, filters // groups, *[1] * axes]
    bias = None if call.get("bias") is None else call.traced(call.get("bias")).reshape(each_filter)
    weight = weight.reshape([*each_filter, channels, *size])
    return call.gives(call.wrapped(reduced(DOT, [windows, weight], 1 + axes, bias)))


def _max_pool(call: Call) -> Any:
    size = np.broadcast_to(call.get("kernel_size"), 2).tolist()
    lowest = -math.inf if call.dtype.is_floating_point else torch.iinfo(call.dtype).min
    windows = _windows(call, size, call.get("stride") or size, call.get("padding"), lowest)
    indices = call.trace.traced(0)  # they are only for gradients
    return call.gives(folded(MOST, windows, [-2, -1]), indices)


def _average_pool(call: Call) -> Any:
    if not call.get("count_include_pad") or not call.dtype.is_floating_point:
        raise refusal("uses a rare option of `avg_pool2d`", "write it with slices")
    size = np.broadcast_to(call.get("kernel_size"), 2).tolist()
    windows = _windows(call, size, call.get("stride") or size, call.get("padding"), 0)
    cells = call.get("divisor_override", math.prod(size))
    return call.gives(mapped(lambda total: a.divide(total, cells), folded(SUM, windows, [-2, -1])))


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("dot", "mv", "mm", "bmm", "addmv", "addmm", "baddbmm"), _product),
    "_cdist_forward": _distances,
    "avg_pool2d": _average_pool,
    "convolution": _convolution,
    "max_pool2d_with_indices": _max_pool,
}
