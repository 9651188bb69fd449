"""The peer for Snake's view. See jax_ways.py.

A cell holds the step at which the head last entered it, so a move writes one number. The draws for
the food are worked out beforehand, as ranks among the free cells.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import torch

from benchmarks.jax_ways import Array, Way, compiled
from flappy.games import Courses
from flappy.games.snake.rules import SnakeRules
from flappy.games.snake.settings import HEADINGS, TURNS
from flappy.networks import Population

_WALL = 2**15 - 1  # later than any step of the benchmark


def _view(
    game: SnakeRules,
    entered: Array,
    head: Array,
    heading: Array,
    food: Array,
    tail: Array,
    length: Array,
) -> Array:
    """`tail` is the step at which the head was where the tail has just left."""
    pitch, (dx, dy) = game.pitch, jnp.array(HEADINGS)[heading]
    left = jnp.arange(game.view_rows)[:, None] - game.view_rows // 2
    ahead = jnp.arange(game.view_columns) - (game.view_columns - 1) // 2
    x, y = head % pitch + ahead * dx - left * dy, head // pitch + ahead * dy + left * dx
    cells = entered[y.clip(0, pitch - 1) * pitch + x.clip(0, pitch - 1)]
    to_x, to_y = food % pitch - head % pitch, food // pitch - head // pitch
    food_ahead = (to_x * dx + to_y * dy).clip(ahead[0], ahead[-1])
    food_left = (to_y * dx - to_x * dy).clip(left[0], left[-1])
    lanes = ((2 * (y & 1) - 1) * (dx - dy) + (1 - 2 * (x & 1)) * (dx + dy)) * 0.5
    age = jnp.maximum(cells - tail, 0) * (cells < _WALL) / length
    return jnp.stack([cells > tail, age, (ahead == food_ahead) & (left == food_left), lanes])


def rollout(
    game: SnakeRules, way: Way, population: Population, courses: Courses, max_steps: int
) -> Callable[[], np.ndarray]:
    """Compiles, and returns a function that plays and gives the steps, [P, E]."""
    first, eaten = game.reset(courses, 1), torch.arange(game.area)
    choices = (game.area - 1 - eaten).clamp(min=1)
    ranks = courses.draw(torch.arange(len(courses))[:, None], eaten, choices).short()

    def nth_free(free: Array, rank: Array) -> Array:
        """First its row, and then its column, which is far less work than one long sum."""
        rows = free.reshape(game.pitch, game.pitch)
        before = rows.sum(1, jnp.int16).cumsum()
        row = (before <= rank).sum()
        within = rows[row].cumsum(dtype=jnp.int16)
        return row * game.pitch + (within <= rank - before[row] + within[-1]).sum()

    def episode(weights: list[Array], board: Array, food: Array, ranks: Array) -> Array:
        def step(state: tuple, time: Array) -> tuple:
            entered, head, heading, food, length, hunger, alive, steps = state
            tail = time + 1 - length
            logits = way.network(weights, _view(game, entered, head, heading, food, tail, length))
            heading = heading + jnp.array(TURNS)[logits.argmax()] & 3
            ahead = head + jnp.array(game.strides)[heading]
            moves = entered[ahead] <= tail
            head, eats = jnp.where(moves, ahead, head), moves & (ahead == food)
            entered = entered.at[head].set((time + 2).astype(jnp.int16))
            food = jnp.where(eats, nth_free(entered <= tail, ranks[length]), food)
            length, hunger = length + eats, jnp.where(eats, 0, hunger + 1)
            lives = alive & moves & (hunger < game.hunger_limit)
            return (entered, head, heading, food, length, hunger, lives, steps + alive), None

        numbers = map(jnp.int32, (game.start_cell, HEADINGS.index(game.heading), food, 1, 0))
        return jax.lax.scan(step, (board, *numbers, True, 0), jnp.arange(max_steps))[0][-1]

    return compiled(
        episode, way, population, first.taken[0].numpy(), first.food[0].numpy(), ranks.numpy()
    )
