"""The peer for game=volley. See jax_ways.py.

The serves are worked out beforehand, and the opponent's weights are constants that all share. On
the left side, an individual plays the mirrored serves from the right, so nothing is swapped.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

from benchmarks.jax_ways import Array, Way, compiled
from flappy.games import Courses
from flappy.games.volley.rules import DT, GRAVITY, GROUND, JUMP, MARGIN, NUDGE, RUN, TOP_SPEED


def _moved(slime: tuple, logits: Array) -> tuple:
    (x, y, _, vy), (forward, backward, jump) = slime, (logits > 0).astype(jnp.float32)
    vx = RUN * (backward - forward)
    vy = jnp.where(y <= GROUND + MARGIN, JUMP * jump, vy + GRAVITY * DT)
    x, y = x + vx * DT, y + vy * DT
    stopped = (x <= 2) | (x >= 22.5)
    return x.clip(2, 22.5), y.clip(GROUND), jnp.where(stopped, 0, vx), jnp.where(y <= GROUND, 0, vy)


def _bounced(ball: tuple, obstacle: tuple, reach: float) -> tuple:
    dx, dy, dvx, dvy = (own - other for own, other in zip(ball, obstacle, strict=True))
    distance = jnp.sqrt(dx * dx + dy * dy)
    nx, ny = (jnp.where(distance < reach, d / distance, 0) for d in (dx, dy))
    push, kick = NUDGE * jnp.ceil((reach - distance) / NUDGE), -2 * (dvx * nx + dvy * ny)
    return ball[0] + push * nx, ball[1] + push * ny, ball[2] + kick * nx, ball[3] + kick * ny


def _flown(ball: tuple, waits: Array) -> tuple:
    x, y, vx, vy = ball
    vy += GRAVITY * DT
    slowing = (TOP_SPEED / jnp.sqrt(vx * vx + vy * vy)).clip(max=1)
    vx, vy = vx * slowing, vy * slowing
    return _chosen(waits, ball, (x + vx * DT, y + vy * DT, vx, vy))


def _in_court(ball: tuple, before: Array) -> tuple:
    """The ball never reaches the ceiling, so that is left out."""
    x, y, vx, vy = ball
    x, vx = _chosen(abs(x) >= 23.5, (jnp.sign(x) * (23.5 - MARGIN), -vx), (x, vx))
    at_fence = (jnp.sign(before) * x <= 1) & (abs(before) > 1) & (y <= 3.5)
    x, vx = _chosen(at_fence, (jnp.sign(before) * (1 + MARGIN), -vx), (x, vx))
    return x, y, vx, vy


def _mirrored(disc: tuple) -> tuple:
    return -disc[0], disc[1], -disc[2], disc[3]


def _chosen(first: Array, one: Any, other: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(first, a, b), one, other)


def rollout(
    game: Any, way: Way, matches: Any, courses: Courses, max_steps: int
) -> Callable[[], np.ndarray]:
    """Compiles, and returns a function that plays and gives the steps, [P, E]."""
    _, network, genome = matches.opponent
    theirs = [view.numpy() for layer in network.layers for view in layer.views(genome)]

    def episode(weights: list[Array], serves: Array) -> Array:
        def step(_: Array, state: tuple) -> tuple:
            ball, right, left, shown, won, lost, delay, steps = state
            seen_ball, own, other = jax.tree.map(lambda value: 0.1 * value, shown)
            right = _moved(right, way.network(weights, [*own, *seen_ball, *other]))
            left = _moved(left, way.network(theirs, [*other, *_mirrored(seen_ball), *own]))
            new = _bounced(_flown(ball, delay > 0), _mirrored(left), 2)
            new = _bounced(_bounced(new, right, 2), (0, 3.5, 0, 0), 1)
            alive = jnp.maximum(won, lost) < game.lives
            landed = alive & (new[1] <= 2)
            won, lost = won + (landed & (new[0] <= 0)), lost + (landed & (new[0] > 0))
            ball = _chosen(landed, (0.0, 12.0, *serves[won + lost]), _in_court(new, ball[0]))
            shown = _chosen(landed, shown, (ball, right, left))
            delay = jnp.where(landed, 30, delay - 1)
            return ball, right, left, shown, won, lost, delay, steps + alive

        ball, slime = (0.0, 12.0, *serves[0]), (12.0, GROUND, 0.0, 0.0)
        first = ball, slime, slime, (ball, slime, slime), 0, 0, 30, 0
        return jax.lax.fori_loop(0, max_steps, step, first)[-1]

    balls = game.serve(courses, torch.arange(len(courses))[:, None], torch.arange(2 * game.lives))
    across = balls.vx * (1 - 2 * (courses.seeds[:, None] % 2))
    return compiled(episode, way, matches, torch.stack([across, balls.vy], -1).numpy())
