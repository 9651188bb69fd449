"""The snakes as the kernels hold them."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from flappy.games.courses import CourseArrays
from flappy.games.snake.bitboard import Layout, has
from flappy.games.snake.settings import TURNS
from flappy.kernels import inlined

CLASSIC, LOOKAHEAD, LANES = range(3)
OBSERVATION_CODES = {"classic": CLASSIC, "lookahead": LOOKAHEAD, "lanes": LANES}


class World(NamedTuple):
    episodes: np.ndarray
    free: np.ndarray  # [episodes, words]
    trail: np.ndarray  # [episodes, a power of two]: the head's cell after step t, at t % that
    entered: np.ndarray  # [episodes, cells]: 1 + the last such t, or 0
    courses: CourseArrays
    layout: Layout
    xs: np.ndarray  # by cell
    ys: np.ndarray
    strides: np.ndarray
    size: int
    hunger_limit: int
    horizon: int
    observation: int
    region: np.ndarray  # this thread's working space
    within: np.ndarray
    moves: np.ndarray


@inlined
def body(world: World, episode: int, step: int) -> int:
    """Where the head was after this step."""
    return world.trail[episode, uint64(step & world.trail.shape[1] - 1)]


@inlined
def next_cell(world: World, snake: Any, action: int) -> int:
    return snake.head + world.strides[uint64(snake.heading + TURNS[action] & 3)]


@inlined
def to_food(world: World, snake: Any, cell: int) -> int:
    return abs(world.xs[cell] - world.xs[snake.food]) + abs(world.ys[cell] - world.ys[snake.food])


@inlined
def taken_by_body(world: World, episode: int, cell: int) -> int:
    """Moves until the body leaves this cell; 0 for a free one or a wall."""
    snake = world.episodes[episode]
    return max(world.entered[episode, uint64(cell)] - (snake.steps + 1 - snake.length), 0)


@inlined
def until_the_region_opens(world: World, episode: int) -> int:
    """Moves until the body leaves a cell of `world.region`."""
    snake = world.episodes[episode]
    for wait in range(1, snake.length):
        if has(world.layout, world.region, body(world, episode, snake.steps - snake.length + wait)):
            return wait
    return snake.length
