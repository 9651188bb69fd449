"""What the JAX peers share: ways of writing a network and of laying out a `jit(vmap(scan))`.

They get what a careful user would give them: integer physics, each course worked out beforehand,
a share of the population on each core, and several layouts, of which the fastest is kept.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from torch import Tensor

from flappy.networks import Population
from flappy.networks.layered import Layered
from flappy.system.machine import default_threads

jax.config.update("jax_num_cpu_devices", default_threads())

Array = Any

_WIDE = 64  # units; such a layer is tried only as a matrix product
_ACTIVATIONS = {"tanh": jnp.tanh, "relu": jax.nn.relu}


def _matmul(weight: Array, bias: Array, x: Array) -> Array:
    return weight @ (jnp.stack(x) if isinstance(x, list) else x.ravel()) + bias


def _matmul_transposed(weight: Array, bias: Array, x: Array) -> Array:
    return (jnp.stack(x) if isinstance(x, list) else x.ravel()) @ weight + bias


def _broadcast(weight: Array, bias: Array, x: Array) -> Array:
    if isinstance(x, list):  # an observation's values, which needn't be stacked
        return bias + sum(weight[:, i] * value for i, value in enumerate(x))
    return (weight.reshape(-1, *x.shape) * x).sum(range(1, 1 + x.ndim)) + bias


def _conv_lax(weight: Array, bias: Array, picture: Array, stride: int) -> Array:
    return jax.lax.conv(picture[None], weight, (stride, stride), "VALID")[0] + bias[:, None, None]


def _windows(picture: Array, k: int, stride: int) -> Iterator[Array]:
    """For each weight of a filter, the cells that it multiplies."""
    rows, columns = (size - k + 1 for size in picture.shape[1:])
    for channel, i, j in np.ndindex(len(picture), k, k):
        yield picture[channel, i : i + rows : stride, j : j + columns : stride]


def _conv_shifted(weight: Array, bias: Array, picture: Array, stride: int) -> Array:
    flat, cells = weight.reshape(len(weight), -1, 1, 1), _windows(picture, weight.shape[-1], stride)
    return bias[:, None, None] + sum(flat[:, i] * cell for i, cell in enumerate(cells))


def _conv_patches(weight: Array, bias: Array, picture: Array, stride: int) -> Array:
    patches = jnp.stack(list(_windows(picture, weight.shape[-1], stride)))
    return jnp.tensordot(weight.reshape(len(weight), -1), patches, 1) + bias[:, None, None]


def _logits(model: Any, conv: Any, dense: Any, weights: list[Array], x: Array) -> Array:
    for layer, (weight, bias) in enumerate(zip(weights[::2], weights[1::2], strict=True)):
        x = _ACTIVATIONS[model.activation](x) if layer else x
        x = conv(weight, bias, x, model.stride) if weight.ndim == 4 else dense(weight, bias, x)
    return x


def networks(model: Any) -> list[Callable[..., Array]]:
    """Ways to write `logits(weights, observation)` for this model."""
    convs = [(_conv_lax, _matmul), (_conv_shifted, _broadcast), (_conv_patches, _matmul)]
    layers = convs if model.kind == "conv" else [(None, _matmul), (None, _broadcast)]
    return [functools.partial(_logits, model, *pair) for pair in layers]


def covered(cells: int, low: Array, high: Array) -> Array:
    """As `flappy.games.view.covered`."""
    edges = jnp.arange(cells, dtype=jnp.float32)
    return jnp.maximum(
        jnp.minimum(edges + 1, high[..., None]) - jnp.maximum(edges, low[..., None]), 0
    )


def filmed(past: Array, picture: Array) -> tuple[Array, Array]:
    """A view [2, rows, columns] with its one past frame, and the pictures to keep."""
    return jnp.stack([picture, past[-1]]), jnp.concatenate([picture[None], past[:-1]])


class Way(NamedTuple):
    network: Callable[..., Array]
    population_innermost: bool  # as the last axis of the weights
    devices: list  # a call on each; with one, XLA spreads the work as it can
    batch: int | None = None  # individuals that play at a time, to stay in the cache; None is all
    transposed: bool = False  # a dense layer's weights are stored as [inputs, outputs]


def ways(model: Any, devices: list, batches: Sequence[int | None]) -> Iterator[Way]:
    """Those worth a trial, with each of these batch sizes."""
    wide = model.kind == "dense" and max(model.hidden, default=0) >= _WIDE
    for batch in batches:
        if wide:
            yield Way(functools.partial(_logits, model, None, _matmul), False, devices, batch)
            transposed = functools.partial(_logits, model, None, _matmul_transposed)
            yield Way(transposed, False, devices, batch, transposed=True)
        else:
            for network, innermost in itertools.product(networks(model), (False, True)):
                yield Way(network, innermost, devices, batch)


def places() -> dict[str, list]:
    found = {"JAX, a jit on each core": jax.devices("cpu"), "JAX, one jit": jax.devices("cpu")[:1]}
    return found | ({"JAX, cuda": jax.devices()[:1]} if jax.default_backend() == "gpu" else {})


def compiled(
    episode: Callable[..., Array], way: Way, population: Population, *courses: np.ndarray
) -> Callable[[], np.ndarray]:
    """From `episode(weights, *one course's arrays) -> steps`, a function that gives [P, E]."""
    over_courses, fixed = (None, *[0] * len(courses)), [None] * len(courses)
    if way.population_innermost:
        play = jax.vmap(jax.vmap(episode, (-1, *fixed)), over_courses, 1)
    else:
        play = jax.vmap(jax.vmap(episode, over_courses), (0, *fixed))

    def in_batches(weights: list[Array], *courses: Array) -> Array:
        steps = jax.lax.map(lambda batch: play(batch, *courses), weights)
        return steps.reshape(-1, steps.shape[-1])

    def laid_out(weight: Tensor) -> np.ndarray:
        """From [P, ...]. With batches, they are the first axis."""
        if way.transposed and weight.dim() == 3:
            weight = weight.mT
        if way.batch:
            weight = weight.unflatten(0, (-1, math.gcd(way.batch, len(weight))))
        if way.population_innermost:
            weight = weight.movedim(1 if way.batch else 0, -1)
        return weight.numpy()

    jitted, shares = jax.jit(in_batches if way.batch else play), []
    for device, genomes in zip(
        way.devices, population.genomes.chunk(len(way.devices)), strict=False
    ):
        assert isinstance(population.network, Layered)
        views = [view for layer in population.network.layers for view in layer.views(genomes)]
        arguments = jax.device_put(([laid_out(view) for view in views], *courses), device)
        shares.append((jitted.lower(*arguments).compile(), arguments))
    return lambda: np.concatenate([call(*arguments) for call, arguments in shares])  # they overlap
