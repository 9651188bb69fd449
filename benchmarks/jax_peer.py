"""The peer: `flappy` and its two default networks as a JAX `jit(vmap(scan))` rollout.

It gets what a careful user would give it: integer physics, the courses and the pipes' positions
worked out beforehand, a share of the population on each core, and several ways of writing the
network, of which the benchmark keeps the fastest.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import torch

from flappy.engines import available_cores
from flappy.games.bird import frame
from flappy.games.bird.pipes import NO_PIPE, dangerous, pipes_at, score_after
from flappy.games.bird.rules import BirdRules
from flappy.games.courses import Courses
from flappy.policies import Population

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", available_cores())

Array = Any


def _dense_matmul(weights: list[Array], x: list[Array]) -> Array:
    w1, b1, w2, b2 = weights
    return (w2 @ jnp.tanh(w1 @ jnp.stack(x) + b1) + b2)[0]


def _dense_broadcast(weights: list[Array], x: list[Array]) -> Array:
    w1, b1, w2, b2 = weights
    hidden = jnp.tanh(b1 + sum(w1[:, i] * value for i, value in enumerate(x)))
    return (w2[0] * hidden).sum() + b2[0]


def _conv_lax(weights: list[Array], picture: Array) -> Array:
    w1, b1, w2, b2 = weights
    maps = jax.lax.conv(picture[None, None], w1, (1, 1), "VALID")[0] + b1[:, None, None]
    return w2[0] @ jax.nn.relu(maps).ravel() + b2[0]


def _conv_shifted(weights: list[Array], picture: Array) -> Array:
    w1, b1, w2, b2 = weights
    k = w1.shape[-1]
    rows, columns = (size - k + 1 for size in picture.shape)
    maps = b1[:, None, None] + sum(
        w1[:, 0, i, j, None, None] * picture[i : i + rows, j : j + columns]
        for i in range(k)
        for j in range(k)
    )
    return (w2.reshape(maps.shape) * jax.nn.relu(maps)).sum() + b2[0]


NETWORKS: dict[str, list[Callable[..., Array]]] = {
    "dense": [_dense_matmul, _dense_broadcast],
    "conv": [_conv_lax, _conv_shifted],
}


class Way(NamedTuple):
    network: Callable[..., Array]
    population_innermost: bool  # as the last axis of the weights
    shared_out: bool  # a call on each core, or one call for XLA to spread as it can


def _observe(game: BirdRules, y: Array, speed: Array, x: Array, score: Array, tops: Array) -> Array:
    u, grid = game.units, game.grid
    if game.observation == "features":
        top = tops[game.window.index(0)]
        fall = jnp.clip(speed * (1 / (-2.5 * u.flap_speed)), -1, 1)
        across = (x - u.bird_x) * (1 / u.width)
        return [
            y * (1 / u.height),
            fall,
            across,
            top * (1 / u.height),
            (top + u.gap) * (1 / u.height),
        ]
    rows, columns = jnp.arange(grid.rows)[:, None], jnp.arange(grid.columns)
    bird = (y + grid.bird_middle - u.ceiling) * grid.rows // u.height
    walls = jnp.zeros((grid.rows, grid.columns), bool)
    for slot, offset in enumerate(game.window):
        left = frame.left_column(u, grid, x + offset * u.spacing)
        gap = (2 * (tops[slot] - u.ceiling) * grid.rows + u.height) // (2 * u.height)
        pipe = (columns >= left) & (columns < left + grid.pipe_columns) & (score + offset >= 0)
        walls |= pipe & ((rows < gap) | (rows >= gap + grid.gap_rows))
    return jnp.where(walls, frame.PIPE, (rows == bird) & (columns == grid.bird_column))


def rollout(
    game: BirdRules,
    way: Way,
    population: Population,
    courses: Courses,
    max_steps: int,
) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
    """Compiles, and returns a function that plays and gives (score, steps), each [P, E]."""
    u, (network, population_innermost, shared_out) = game.units, way
    clock = [pipes_at(u, time) for time in range(max_steps + 1)]
    tops = np.stack([game.window_gap_tops(courses, pipes.score).numpy() for pipes in clock], 1)
    hit = np.array([dangerous(u, pipes) for pipes in clock[1:]])
    hit_tops = tops[:, np.arange(1, max_steps + 1), game.window.index(0) + hit.clip(max=0)]
    scores, xs = np.array(clock[:-1], np.int32).T

    def episode(weights: list[Array], seen_tops: Array, hit_tops: Array) -> Array:
        def step(state: tuple, now: tuple) -> tuple:
            (y, speed, alive, steps), (x, score, seen, in_pipe, top) = state, now
            flap = network(weights, _observe(game, y, speed, x, score, seen)) > 0
            speed = jnp.where(flap, u.flap_speed, speed + u.gravity)
            y = y + speed
            y, speed = jnp.maximum(y, u.ceiling), jnp.where(y < u.ceiling, 0, speed)
            crashed = (y > u.floor) | in_pipe & ((y - top < u.safe_min) | (y - top > u.safe_max))
            return (y, speed, alive & ~crashed, steps + alive), None

        start = (jnp.int32(u.start_y), jnp.int32(0), True, jnp.int32(0))
        return jax.lax.scan(step, start, (xs, scores, seen_tops, hit != NO_PIPE, hit_tops))[0][3]

    over_courses, over_individuals = (None, 0, 0), (0, None, None)
    if population_innermost:
        play = jax.vmap(jax.vmap(episode, (-1, None, None)), over_courses, 1)
    else:
        play = jax.vmap(jax.vmap(episode, over_courses), over_individuals)

    devices = jax.devices() if shared_out else jax.devices()[:1]  # their calls overlap
    jitted, shares = jax.jit(play), []
    for device, genomes in zip(devices, population.genomes.chunk(len(devices)), strict=False):
        views = [view for layer in population.network.layers for view in layer.views(genomes)]
        weights = [
            (view.movedim(0, -1) if population_innermost else view).numpy() for view in views
        ]
        arguments = jax.device_put((weights, tops[:, :-1], hit_tops), device)
        shares.append((jitted.lower(*arguments).compile(), arguments))

    def run() -> tuple[np.ndarray, np.ndarray]:
        steps = np.concatenate([compiled(*arguments) for compiled, arguments in shares])
        return score_after(u, torch.from_numpy(steps).long()).numpy(), steps

    return run
