"""The peer for examples/racer. See jax_ways.py.

Points are kept as separate x and y, and each wall's direction is worked out beforehand. The walls
are the last axis, which is faster than the rays there, or than a scan over the walls.
"""

import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.jax_ways import Array, Way, compiled
from flappy.games import Courses
from flappy.networks import Population


def rollout(
    game: Any, way: Way, population: Population, courses: Courses, max_steps: int
) -> Callable[[], np.ndarray]:
    """Compiles, and returns a function that plays and gives the steps, [P, E]."""
    track, seconds = sys.modules[type(game).__module__], float(game.step_seconds)
    start, end = track.WALLS.numpy().transpose(1, 2, 0)
    (wall_x, wall_y), rays = end - start, track.RAYS.numpy()[:, None]  # [200], [7, 1]

    def cast(x: Array, y: Array, heading: Array) -> Array:
        ray_x, ray_y = jnp.cos(heading + rays), jnp.sin(heading + rays)
        offset_x, offset_y = start[0] - x, start[1] - y
        slant = ray_x * wall_y - ray_y * wall_x
        distance = (offset_x * wall_y - offset_y * wall_x) / slant
        along = (offset_x * ray_y - offset_y * ray_x) / slant
        hit = (distance >= 0) & (along >= 0) & (along <= 1)
        return jnp.where(hit, distance, game.sight).min(1).clip(max=game.sight)

    def episode(weights: list[Array], position: Array, heading: Array, ranges: Array) -> Array:
        def step(_: Array, state: tuple) -> tuple:
            x, y, heading, speed, ranges, laps, alive, steps = state
            seen = [*ranges / game.sight, speed / game.top_speed]
            steering, throttle = way.network(weights, seen).clip(-1, 1)
            speed = (speed + game.acceleration * throttle * seconds).clip(0, game.top_speed)
            heading += steering * jnp.minimum(speed / 4, game.grip / speed.clip(min=1)) * seconds
            new_x = x + speed * seconds * jnp.cos(heading)
            new_y = y + speed * seconds * jnp.sin(heading)
            swept = jnp.arctan2(x * new_y - y * new_x, x * new_x + y * new_y)
            ranges, laps = cast(new_x, new_y, heading), laps + alive * swept / (2 * np.pi)
            lives = alive & (ranges.min() >= game.car_radius)
            return new_x, new_y, heading, speed, ranges, laps, lives, steps + alive

        first = (*position, heading, 0.0, ranges, 0.0, True, 0)
        *_, laps, _, steps = jax.lax.fori_loop(0, max_steps, step, first)
        return steps * jnp.isfinite(laps)  # or XLA would leave the score out

    cars = game.reset(courses, 1)
    starts = (values[0].numpy() for values in (cars.position, cars.heading, cars.ranges))
    return compiled(episode, way, population, *starts)
