"""The peer for games/game/painter.py. See jax_ways.py.

The floor is written in place, even after an episode's end, so that it is never copied. A step
writes before it reads, and learns what it has stepped on from the cells that it saw before.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.jax_ways import Array, Way, compiled
from flappy.games import Courses
from flappy.networks import Population

_PAINTED, _POT = 1, 2
_MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
_SPAN = np.arange(-2, 3)
_NEIGHBOURS = 12 + _MOVES @ [5, 1]  # among the 25 cells seen


def rollout(
    game: Any, way: Way, population: Population, courses: Courses, max_steps: int
) -> Callable[[], np.ndarray]:
    """Compiles, and returns a function that plays and gives the steps, [P, E]."""
    size = game.size

    def around(floor: Array, at: Array) -> Array:
        cells = (at[0] + _SPAN[:, None]) % size * size + (at[1] + _SPAN) % size
        return floor.at[cells.ravel()].get(mode="promise_in_bounds")

    def episode(weights: list[Array], floor: Array) -> Array:
        def step(_: Array, state: tuple) -> tuple:
            floor, seen, at, paint, painted, alive, steps = state
            move = way.network(weights, 1.0 * (seen == _POT) - (seen == _PAINTED)).argmax()
            at, found = (at + jnp.array(_MOVES)[move]) % size, seen[_NEIGHBOURS][move]
            floor = floor.at[at[0] * size + at[1]].set(_PAINTED, mode="promise_in_bounds")
            paint += game.pot * (found == _POT) - 1
            painted += alive & (found != _PAINTED)
            return floor, around(floor, at), at, paint, painted, alive & (paint > 0), steps + alive

        at = jnp.full(2, size // 2)
        first = (floor, around(floor, at), at, game.bucket, 0, True, 0)
        *_, painted, _, steps = jax.lax.fori_loop(0, max_steps, step, first)
        return steps * (painted >= 0)  # or XLA would leave the score out

    return compiled(episode, way, population, game.reset(courses, 1).floor[0].flatten(1).numpy())
