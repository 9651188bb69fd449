"""The peer for T-Rex with the classic observation or the view. See jax_ways.py."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import torch

from benchmarks.jax_ways import Array, Way, compiled
from flappy.engines import make_engine
from flappy.games import Courses
from flappy.games.trex import settings as c
from flappy.games.trex import shapes
from flappy.games.trex.rules import TrexRules
from flappy.games.trex.shapes import DINO_X, GROUND_Y, REACH
from flappy.networks import Pilot, Population

_HIGHEST_Y = -34  # no jump reaches it


@functools.cache
def _unrolled(game: TrexRules, count: int, max_steps: int) -> tuple[np.ndarray, np.ndarray]:
    """What is seen [E, T, ...], and each y that is hit [E, T, 128]. Neither depends on the dino."""
    pilot, seen, hit = Pilot("timer"), [], []
    ys, table = torch.arange(_HIGHEST_Y, GROUND_Y + 1), shapes.hits(torch.device("cpu"))[0]
    for start, _, end in make_engine(game, pilot).trace(pilot, Courses.test(count), max_steps, 1):
        assert not end.cause.any()
        x, y, _, _, kind, number, _ = end.obstacles[0, :, 0, :, None].unbind(1)
        across, down = ((away.clamp(-REACH, REACH) + REACH) for away in (x - DINO_X, y - ys))
        seen.append(game.observe(start)[0])
        hit.append(table[kind, number - 1, across, down])
    return torch.stack(seen, 1).numpy(), torch.stack(hit, 1).numpy()


def rollout(
    game: TrexRules, way: Way, population: Population, courses: Courses, max_steps: int
) -> Callable[[], np.ndarray]:
    """On the first test courses."""
    speeds = np.minimum(game.speeds[0] + np.arange(max_steps, dtype=np.int32), game.speeds[1])
    leaps = c.JUMP_VELOCITY - speeds + (speeds >= c.ROUNDS_DOWN_FROM)

    def episode(weights: list[Array], seen: Array, hit: Array) -> Array:
        def step(state: tuple, now: tuple) -> tuple:
            (y, velocity, jumping, alive, steps), (leap, seen, hit) = state, now
            leaping = ~jumping & (way.network(weights, seen if seen.ndim > 1 else [*seen])[0] > 0)
            velocity, jumping = jnp.where(leaping, leap, velocity), jumping | leaping
            y = y + jumping * ((velocity * c.FULL_PACE + 75_000) // 150_000)
            velocity = velocity + c.GRAVITY * c.FULL_PACE
            velocity = jnp.where(y < c.TOP_Y, jnp.maximum(velocity, c.CUT_VELOCITY), velocity)
            y, jumping = jnp.minimum(y, GROUND_Y), jumping & (y <= GROUND_Y)
            return (
                y,
                velocity * jumping,
                jumping,
                alive & ~hit[y - _HIGHEST_Y],
                steps + alive,
            ), None

        start = (jnp.int32(GROUND_Y), jnp.int32(0), False, True, jnp.int32(0))
        return jax.lax.scan(step, start, (leaps, seen, hit))[0][4]

    return compiled(episode, way, population, *_unrolled(game, len(courses), max_steps))
