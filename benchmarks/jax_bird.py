"""The peer for Flappy Bird's three rule sets. See jax_ways.py."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.jax_ways import Array, Way, compiled, covered, filmed
from flappy.games import Courses
from flappy.games.bird import frame, view
from flappy.games.bird.pipes import in_a_pipe, pipes_at, uncleared
from flappy.games.bird.rules import BirdRules
from flappy.networks import Population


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
    if game.observation == "lookahead":
        top, following = tops[game.window.index(0)], tops[game.window.index(1)]
        return [
            (y - top - u.safe_middle) * (1 / u.gap),
            speed * (1 / -u.flap_speed),
            (x - u.bird_x) * (1 / u.spacing),
            (following - top) * (1 / u.gap),
            y * (1 / u.height),
            (x <= u.danger_max) * 1.0,
        ]
    rows, columns = jnp.arange(grid.rows)[:, None], jnp.arange(grid.columns)
    bird = (y + grid.bird_middle - u.ceiling) * grid.rows // u.height
    walls = jnp.zeros((grid.rows, grid.columns), bool)
    for slot, offset in enumerate(game.window):
        left = frame.left_column(u, grid, x + offset * u.spacing)
        gap = (2 * (tops[slot] - u.ceiling) * grid.rows + u.height) // (2 * u.height)
        pipe = (columns >= left) & (columns < left + grid.pipe_columns) & (score + offset >= 0)
        walls |= pipe & ((rows < gap) | (rows >= gap + grid.gap_rows))
    return jnp.where(walls, frame.PIPE, (rows == bird) & (columns == grid.bird_column))[None]


def _view(game: BirdRules, y: Array, x: Array, score: Array, tops: Array) -> Array:
    u, camera = game.units, view.Camera.of(game)

    def rows(top: Array, bottom: Array) -> Array:
        ends = ((edge - y - camera.top) * (1 / camera.cell_height) for edge in (top, bottom))
        return covered(game.view_rows, *ends)[:, None]

    field = rows(u.ceiling, u.height)
    solid = 1 - field
    for top, offset in zip(tops, game.window, strict=True):
        if offset >= 0 or u.score_x + u.pipe_width > camera.left:  # or it is out of sight
            left = x + offset * u.spacing - camera.left
            ends = (edge * (1 / camera.cell_width) for edge in (left, left + u.pipe_width))
            across = covered(game.view_columns, *ends) * (score + offset >= 0)
            solid += jnp.maximum(field - rows(top, top + u.gap), 0) * across
    return jnp.minimum(solid, 1)


def rollout(
    game: BirdRules,
    way: Way,
    population: Population,
    courses: Courses,
    max_steps: int,
) -> Callable[[], np.ndarray]:
    """Compiles, and returns a function that plays and gives the steps, [P, E]."""
    u, network = game.units, way.network
    clock = [pipes_at(u, time) for time in range(max_steps + 1)]
    tops = np.stack([game.window_gap_tops(courses, pipes.score).numpy() for pipes in clock], 1)
    inside = np.array([in_a_pipe(u, pipes) for pipes in clock[1:]])
    offsets = np.array([uncleared(u, pipes) for pipes in clock[1:]])
    hit_tops = tops[:, np.arange(1, max_steps + 1), game.window.index(0) + offsets]
    scores, xs = np.array(clock[:-1], np.int32).T

    def episode(weights: list[Array], seen_tops: Array, hit_tops: Array) -> Array:
        def step(state: tuple, now: tuple) -> tuple:
            (y, speed, alive, steps, past), (x, score, tops, in_pipe, top) = state, now
            if game.observation == "view":
                seen, past = filmed(past, _view(game, y, x, score, tops))
            else:
                seen = _observe(game, y, speed, x, score, tops)
            flap = network(weights, seen)[0] > 0
            speed = jnp.where(flap, u.flap_speed, speed + u.gravity)
            y = y + speed
            if not u.ceiling_kills:
                y, speed = jnp.maximum(y, u.ceiling), jnp.where(y < u.ceiling, 0, speed)
            crashed = (y > u.floor) | in_pipe & ((y - top < u.safe_min) | (y - top > u.safe_max))
            if u.ceiling_kills:
                crashed |= y < u.ceiling
            return (y, speed, alive & ~crashed, steps + alive, past), None

        past = jnp.zeros((game.steps_apart, game.view_rows, game.view_columns))
        start = (jnp.int32(u.start_y), jnp.int32(0), True, jnp.int32(0), past)
        return jax.lax.scan(step, start, (xs, scores, seen_tops, inside, hit_tops))[0][3]

    return compiled(episode, way, population, tops[:, :-1], hit_tops)
