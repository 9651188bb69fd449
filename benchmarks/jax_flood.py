"""The peers for the light cycle of games/game/flood.py. See jax_ways.py.

One keeps the board as the game does, in bools. The other packs each row into a word by hand.
A batch stops when all of its episodes have ended, and those that have ended fill nothing.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.jax_ways import Array, Way, compiled
from flappy.games import Courses
from flappy.networks import Population

_HEADINGS = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])
_TURNS = np.array([-1, 0, 1])


class _Bools:
    """A board is [size, size]."""

    def __init__(self, size: int) -> None:
        self.line = np.arange(size)

    def packed(self, boards: np.ndarray) -> np.ndarray:
        return boards

    def cell(self, place: Array) -> Array:
        return (self.line[:, None] == place[0]) & (self.line == place[1])

    def spread(self, cells: Array) -> Array:
        wide = jnp.pad(cells, 1)
        return cells | wide[:-2, 1:-1] | wide[2:, 1:-1] | wide[1:-1, :-2] | wide[1:-1, 2:]

    def count(self, cells: Array) -> Array:
        return cells.sum()


class _Words(_Bools):
    """A board is uint32 [size]. Bits that spread past its edge are never free."""

    def packed(self, boards: np.ndarray) -> np.ndarray:
        return (boards << self.line).sum(-1).astype(np.uint32)

    def cell(self, place: Array) -> Array:
        return (self.line == place[0]) * (jnp.uint32(1) << place[1].astype(jnp.uint32))

    def spread(self, cells: Array) -> Array:
        tall = jnp.pad(cells, 1)
        return cells | tall[:-2] | tall[2:] | cells << 1 | cells >> 1

    def count(self, cells: Array) -> Array:
        return jax.lax.population_count(cells).sum()


def rollout(
    game: Any,
    way: Way,
    population: Population,
    courses: Courses,
    max_steps: int,
    kind: type[_Bools] = _Bools,
) -> Callable[[], np.ndarray]:
    """Compiles, and returns a function that plays and gives the steps, [P, E]."""
    board, headings = kind(game.size), jnp.array(_HEADINGS)
    cell, spread, count = map(jax.vmap, (board.cell, board.spread, board.count))  # of three moves

    def filled(entered: Array, free: Array) -> Array:
        def grow(fill: tuple) -> tuple:
            frontier = spread(fill[0]) & free & ~fill[1]
            return frontier, fill[1] | frontier

        return jax.lax.while_loop(lambda fill: fill[0].any(), grow, (entered, entered))[1]

    def episode(weights: list[Array], free: Array) -> Array:
        def step(state: tuple) -> tuple:
            free, head, heading, alive, steps = state
            places = head + headings[(heading + _TURNS) % 4]
            entered = cell(places) & free * alive
            room, exits = count(filled(entered, free)), count(spread(entered) & free)
            move = way.network(weights, [*room / room.max().clip(min=1), *exits / 4]).argmax()
            return (
                free & ~entered[move],
                places[move],
                heading + move - 1,
                room[move] > 0,
                steps + 1,
            )

        first = (free, jnp.full(2, game.size // 2), 0, True, 0)
        return jax.lax.while_loop(lambda state: state[3] & (state[4] < max_steps), step, first)[4]

    return compiled(episode, way, population, board.packed(game.reset(courses, 1).free[0].numpy()))


OTHER_ROLLOUTS = {"rows packed into words": functools.partial(rollout, kind=_Words)}
