"""The operations that move numbers about: joining, padding, gathering and scattering."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import lookup, loops
from flappy.compiler.scalar.loops import Loop, Point
from flappy.compiler.scalar.program import I32, LIMITS, Value, held_as
from flappy.compiler.tracing import bits
from flappy.compiler.tracing.call import Call, Handler
from flappy.compiler.tracing.elementwise import where
from flappy.compiler.tracing.lazy import (
    Lazy,
    Patch,
    as_patch,
    computed,
    mapped,
    to_be_read,
    unrolls,
)
from flappy.compiler.tracing.positions import fitted
from flappy.compiler.tracing.refusals import refusal
from flappy.compiler.tracing.trace import Trace, dtype_name
from flappy.compiler.tracing.traced import Stored, Table, Traced

Indices = Sequence[Tensor | None]  # one for each leading axis, as in `x[:, i, j]`

_MOST_MASKED = 4  # each of a mask's numbers doubles the paths to trace
_MOST_PATCHED = 16  # places that one scatter writes to without a loop


def _rearrange(call: Call) -> Any:
    """Let torch's own operation move the labels. Any that it makes up stand for the padding."""

    def labels(tensor: Any) -> Any:
        if not isinstance(tensor, Tensor):
            return [*map(labels, tensor)] if isinstance(tensor, list | tuple) else tensor
        return torch.from_numpy(call.traced(tensor).labels.astype(np.float64))

    args = call.args[:2] if call.name == "constant_pad_nd" else call.args
    moved, padding = call.operation(*map(labels, args)).long().numpy(), call.get("value", 0)
    return call.gives(
        Traced(call.trace.program, np.where(moved, moved, call.traced(padding).labels))
    )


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


def _checked(trace: Trace, indices: Tensor, size: int, from_the_end: bool) -> Traced:
    check = trace.checker(f"has an index out of range, on an axis of size {size}")

    def checked(index: Value) -> Value:
        inside = a.bitwise_and(a.at_most(-size if from_the_end else 0, index), a.less(index, size))
        index = a.cast(index, I32)
        index = a.select(a.less(index, 0), a.add(index, size), index) if from_the_end else index
        return check(index, a.logical_not(inside))

    return mapped(checked, trace.traced(indices))


class _Places(NamedTuple):
    """Where in a tensor of this shape each result of an indexing is."""

    shape: torch.Size
    base: np.ndarray  # its place in the flattened tensor, if every traced index were 0
    traced: dict[int, Traced]  # those indices by their axes, in the shape of `base`

    def flat(self, trace: Trace) -> Traced:
        strides = [math.prod(self.shape[axis + 1 :]) for axis in self.traced]
        base = trace.traced(torch.as_tensor(self.base))
        return mapped(lambda *at: loops.affine(at, [*strides, 1]), *self.traced.values(), base)


def _places(trace: Trace, shape: torch.Size, given: Indices, from_the_end: bool) -> _Places:
    indices: list[Tensor | None] = []
    for index in given:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        indices += decided(trace, index).nonzero().unbind(1) if is_mask else [index]  # type: ignore[arg-type]
    used, traced = {axis: index for axis, index in enumerate(indices) if index is not None}, {}
    for axis, index in used.items():
        if trace.is_traced(index):
            traced[axis] = _checked(trace, index, shape[axis], from_the_end)
            indices[axis] = torch.zeros_like(index)
    base = torch.ops.aten.index(torch.arange(shape.numel()).view(shape), indices).numpy()

    # The indices' axes take the place of the indexed ones, or go first if those lie apart.
    block = np.broadcast_shapes(*(index.shape for index in used.values()))
    first = min(used) if max(used) - min(used) < len(used) else 0
    placed = block + (1,) * (base.ndim - first - len(block))
    wide = {n: x.broadcast(block).reshape(placed).broadcast(base.shape) for n, x in traced.items()}
    return _Places(shape, base, {axis: to_be_read(index) for axis, index in wide.items()})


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
    trace, given, program = call.trace, call.args[0], call.trace.program
    shape = torch.Size([given.numel()]) if call.name == "take" else given.shape
    places = _places(trace, shape, *_as_indices(call))
    if given.numel() > program.unrolled and not trace.is_traced(given):
        table = Table(program, given.numpy(force=True))
        return trace.tensor(mapped(lambda i: table.at([(i,)])[0], places.flat(trace)), given.dtype)
    source = trace.traced(given).reshape(shape)
    if not places.traced or not places.base.size:
        return trace.tensor(source.reshape([-1])[places.base], given.dtype)
    if bits.has_words(source) and source.size <= bits.MOST:
        source = bits.side_by_side(source)
    elif source.in_loops and places.base.size > source.size // 4:  # computing all is no dearer
        is_stored = [type(part) for part in source.sources()] == [Stored]
        source = source if is_stored else source.in_memory()
    others = [fitted(program, index) for index in np.unravel_index(places.base, shape)]

    def compute(points: list[Point]) -> list[Value]:
        axes = [
            places.traced[axis].at(points) if axis in places.traced else map(other, points)
            for axis, other in enumerate(others)
        ]
        return source.at(list(zip(*axes, strict=True)))

    gathered = computed(places.base.shape, compute, [*places.traced.values()])
    return trace.tensor(gathered, given.dtype)


def _scatter(call: Call) -> Tensor:
    trace, target = call.trace, call.args[0]
    indices, from_the_end = _as_indices(call)
    given = next(v for n in ("values", "src", "source", "value") if (v := call.get(n)) is not None)
    new, old = trace.traced(given, target.dtype), trace.traced(target)
    given_axes = len(new.shape)
    adds = call.name.endswith("_add") or call.get("accumulate")
    how, dtype = "sum" if adds else call.get("reduce", "replace"), dtype_name(target.dtype)
    if how not in _COMBINE or not call.get("include_self", True) or call.get("alpha", 1) != 1:
        raise refusal(f"uses a rare option of `{call.name}`", "write it with `scatter_add`")

    def combine(old: Value, new: Value) -> Value:
        return a.cast(_COMBINE[how](old, new), dtype)

    mask, of_bools = indices[0] if len(indices) == 1 else None, target.dtype == torch.bool
    if mask is not None and mask.dtype == torch.bool and given_axes <= target.dim() - mask.dim():
        chosen = trace.traced(mask).reshape(mask.shape + (1,) * (target.dim() - mask.dim()))
        new = new if how == "replace" else mapped(combine, old, new)
        return trace.tensor(where(chosen, new, old, of_bools), target.dtype)

    places = _places(trace, target.shape, indices, from_the_end)
    if call.name.startswith("scatter") and new.shape:
        new = new[tuple(slice(size) for size in places.base.shape)]
    new = new.reshape(new.shape[max(0, given_axes - places.base.ndim) :])
    new = new.broadcast(places.base.shape)
    comparisons = new.size * math.prod(target.shape[axis] for axis in places.traced)
    few = trace.program.unrolled
    if how == "replace" and not places.traced:
        result = old.moved(np.copy)
        result.labels.flat[places.base] = new.labels
    elif unrolls(old.size, [old], few) and comparisons <= 4 * few:
        result = _scattered_by_comparing(old, places, new, combine)
    elif new.size > _MOST_PATCHED:
        result = _scattered_in_a_loop(old, places.flat(trace), to_be_read(new), combine, dtype)
    else:
        # An index out of range is a mistake only on a path that is taken.
        at = [a.clamp(place, 0, old.size - 1) for place in places.flat(trace).values().flat]
        updates = list(zip(at, new.values().flat, strict=True))
        in_memory = any(isinstance(source, Stored | Lazy) for source in old.sources())
        as_bits = of_bools and old.size <= bits.MOST and (bits.has_words(old) or not in_memory)
        result = (bits.scattered if as_bits else _patched)(old, updates, combine)
    return trace.tensor(result.reshape(old.shape), target.dtype)


def _scattered_by_comparing(old: Traced, places: _Places, new: Traced, combine: Callable) -> Traced:
    """Each place that an index could name asks whether it does."""
    flat, sizes = old.values().flatten(), [places.shape[axis] for axis in places.traced]
    offsets = np.zeros(1, np.int64)
    for axis in places.traced:
        steps = np.arange(places.shape[axis]) * math.prod(places.shape[axis + 1 :])
        offsets = (offsets[:, None] + steps).ravel()
    indices = [index.values().flat for index in places.traced.values()]
    for first, value, *point in zip(places.base.flat, new.values().flat, *indices, strict=True):
        choice = loops.flattened(tuple(point), sizes) if point else old.program.integer(0)
        for option, place in enumerate(first + offsets):
            changed = combine(flat[place], value)
            flat[place] = a.select(a.equal(choice, option), changed, flat[place])
    return Traced.of(old.program, flat)


def _patched(old: Traced, updates: list[tuple[Value, Value]], combine: Callable) -> Traced:
    """Nothing is written yet. Whoever reads a number asks whether it is one of the new ones."""

    def compute(points: list[Point]) -> list[Value]:
        values = flat.at(points)
        for index, new in updates:
            pairs = zip(points, values, strict=True)
            values = [a.select(a.equal(at, index), combine(x, new), x) for (at,), x in pairs]
        return values

    flat = to_be_read(old.reshape([-1]))
    result, (base, earlier) = Lazy(flat.shape, compute, [flat], len(updates)), as_patch(flat)
    result.patch = Patch(base, (*earlier, *(index for index, _ in updates)))
    return result.whole()


def _scattered_in_a_loop(
    old: Traced, places: Traced, new: Traced, combine: Callable, dtype: str
) -> Traced:
    variables = loops.Variables(old.program)
    counter, start = variables.counter(new.size), old.array()
    array = variables.carried(held_as(dtype), LIMITS[dtype], old.size)
    (index,), (value,) = (x.at([loops.unravelled(counter, x.shape)]) for x in (places, new))
    stores = ((index, combine(lookup.element(array, index), value)),)
    loop = Loop(counter, new.size, array=array, start=start, stores=stores)
    return Stored(loops.run(loop)[-1]).whole()


def _masked_select(call: Call) -> Tensor:
    source, mask = torch.broadcast_tensors(call.args[0], decided(call.trace, call.args[1]))
    return call.trace.tensor(call.trace.traced(source)[mask.numpy()], source.dtype)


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
