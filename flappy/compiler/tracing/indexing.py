"""The operations that move numbers about: joining, padding, gathering and scattering."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import lookup
from flappy.compiler.scalar.program import I32, Value
from flappy.compiler.tracing.call import Call, Handler
from flappy.compiler.tracing.refusals import refusal
from flappy.compiler.tracing.trace import Trace, Values, each

Indices = Sequence[Tensor | None]  # one for each leading axis, as in `x[:, i, j]`

_MOST_MASKED = 4  # each of a mask's numbers doubles the paths to trace


def _rearrange(call: Call) -> Any:
    """Number the values, and let torch's own operation say where each number goes."""
    pool = [call.read(call.get("value", 0)).item()]

    def numbered(tensor: Any) -> Any:
        if not isinstance(tensor, Tensor):
            return [*map(numbered, tensor)] if isinstance(tensor, list | tuple) else tensor
        pool.extend(call.read(tensor).flat)
        return torch.arange(len(pool) - tensor.numel(), len(pool)).double().view(tensor.shape)

    args = call.args[:2] if call.name == "constant_pad_nd" else call.args
    places = call.operation(*map(numbered, args)).long()
    return call.gives(np.array(pool, object)[places.flatten().tolist()])


def decided(trace: Trace, mask: Tensor) -> Tensor:
    """A constant mask for this path, so that what it selects has a known shape."""
    if not trace.is_traced(mask):
        return mask
    if mask.numel() > _MOST_MASKED:
        raise refusal(
            "selects by a mask, so its result has no fixed shape",
            "keep the whole tensor, and choose with `torch.where`",
        )
    answers = [trace.decide(value) for value in trace.read(mask, torch.bool).flat]
    return torch.tensor(answers).view(mask.shape)


def _checked(trace: Trace, index: Value, size: int, from_the_end: bool) -> Value:
    inside = a.bitwise_and(a.at_most(-size * from_the_end, index), a.less(index, size))
    index = a.cast(index, I32)
    index = a.select(a.less(index, 0), a.add(index, size), index) if from_the_end else index
    what = f"has an index out of range, on an axis of size {size}"
    return trace.checked(index, a.logical_not(inside), what)


class _Places(NamedTuple):
    """Each result is at `base + offsets[choice]` in the flattened tensor."""

    base: np.ndarray
    choice: Values
    offsets: np.ndarray


def _places(trace: Trace, shape: torch.Size, given: Indices, from_the_end: bool) -> _Places:
    indices: list[Tensor | None] = []
    for index in given:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        indices += decided(trace, index).nonzero().unbind(1) if is_mask else [index]  # type: ignore[arg-type]
    used = {axis: index for axis, index in enumerate(indices) if index is not None}
    choice, offsets = trace.read(0), np.zeros(1, np.int64)
    for axis, index in used.items():
        if trace.is_traced(index):
            check = functools.partial(_checked, trace, size=shape[axis], from_the_end=from_the_end)
            choice = each(a.add, each(a.mul, choice, shape[axis]), each(check, trace.read(index)))
            steps = np.arange(shape[axis]) * math.prod(shape[axis + 1 :])
            offsets, indices[axis] = (offsets[:, None] + steps).ravel(), torch.zeros_like(index)
    base = torch.ops.aten.index(torch.arange(shape.numel()).view(shape), indices).numpy()

    # The indices' axes take the place of the indexed ones, or go first if those lie apart.
    block = np.broadcast_shapes(*(index.shape for index in used.values()))
    first = min(used) if max(used) - min(used) < len(used) else 0
    choice = np.broadcast_to(choice, block).reshape(block + (1,) * (base.ndim - first - len(block)))
    return _Places(base, np.broadcast_to(choice, base.shape), offsets)


def _as_indices(call: Call) -> tuple[Indices, bool]:
    """Any operation's index as `x[...]` takes it, and whether it may count from the end."""
    if (indices := call.get("indices")) is not None:
        return (indices, True) if isinstance(indices, list | tuple) else ([indices], False)
    index, axis = call.get("index"), call.get("dim", 0) % max(1, call.args[0].dim())
    if call.name.startswith(("index", "take")):
        return [*[None] * axis, index], call.name in ("take", "index_fill")
    grid = [*torch.meshgrid([torch.arange(size) for size in index.shape], indexing="ij")]
    return [*grid[:axis], index, *grid[axis + 1 :]], False


def _gather(call: Call) -> Tensor:
    trace, source = call.trace, call.args[0]
    indices, from_the_end = _as_indices(call)
    shape = torch.Size([source.numel()]) if call.name == "take" else source.shape
    base, choice, offsets = _places(trace, shape, indices, from_the_end)
    traced = trace.is_traced(source)
    flat = trace.read(source).ravel() if traced else source.detach().numpy().ravel()

    @functools.cache
    def reader(first: int) -> Callable[[Value], Value]:
        if traced:
            return functools.partial(lookup.from_row, flat[first + offsets])
        return lookup.table_reader(trace.program, flat[first + offsets])

    values = each(lambda first, index: reader(first)(index), base, choice)
    return trace.tensor(values, source.dtype)


def _scatter(call: Call) -> Tensor:
    trace, target = call.trace, call.args[0]
    indices, from_the_end = _as_indices(call)
    given = next(v for n in ("values", "src", "source", "value") if (v := call.get(n)) is not None)
    new, old = trace.read(given, target.dtype), trace.read(target)
    adds = call.name.endswith("_add") or call.get("accumulate")
    how = "sum" if adds else call.get("reduce", "replace")
    if how not in _COMBINE or not call.get("include_self", True) or call.get("alpha", 1) != 1:
        raise refusal(f"uses a rare option of `{call.name}`", "write it with `scatter_add`")

    mask = indices[0] if len(indices) == 1 else None
    if mask is not None and mask.dtype == torch.bool and new.ndim <= old.ndim - mask.dim():
        chosen = trace.read(mask).reshape(mask.shape + (1,) * (old.ndim - mask.dim()))
        return trace.tensor(
            each(a.select, chosen, each(_COMBINE[how], old, new), old), target.dtype
        )

    base, choice, offsets = _places(trace, target.shape, indices, from_the_end)
    if call.name.startswith("scatter") and new.ndim:
        new = new[tuple(slice(size) for size in base.shape)]
    new, flat = new.reshape(new.shape[max(0, new.ndim - base.ndim) :]), old.flatten()
    for first, index, value in np.broadcast(base, choice, new):
        for option, place in enumerate(first + offsets):
            changed = _COMBINE[how](flat[place], value)
            flat[place] = a.select(a.equal(index, option), changed, flat[place])
    return trace.tensor(flat.reshape(old.shape), target.dtype)


def _masked_select(call: Call) -> Tensor:
    source, mask = torch.broadcast_tensors(call.args[0], decided(call.trace, call.args[1]))
    return call.trace.tensor(call.trace.read(source)[mask.numpy()], source.dtype)


_COMBINE: dict[str, Any] = {
    "replace": lambda old, new: new,
    **dict.fromkeys(("sum", "add"), a.add),
    **dict.fromkeys(("prod", "multiply"), a.mul),
    **{"amax": a.maximum, "amin": a.minimum},
}
_REARRANGING = (
    *("cat", "stack", "roll", "flip", "rot90", "repeat", "tril", "triu", "diag_embed", "im2col"),
    *("constant_pad_nd", "slice_scatter", "select_scatter"),
    *("upsample_nearest1d", "upsample_nearest2d"),
    *(f"{way}_pad{axes}d" for way in ("reflection", "replication") for axes in (1, 2, 3)),
)
_SCATTERING = (
    *("scatter", "scatter_add", "scatter_reduce"),
    *("index_put", "index_add", "index_copy", "index_fill"),
)
HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_REARRANGING, _rearrange),
    **dict.fromkeys(("index", "index_select", "gather", "take", "embedding"), _gather),
    **dict.fromkeys(_SCATTERING, _scatter),
    "nonzero": lambda call: decided(call.trace, call.args[0]).nonzero(),
    "masked_select": _masked_select,
}
