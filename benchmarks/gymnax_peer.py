"""gymnax's own control tasks, from the same starts as ours.

It calls `step_env`, not `step`, which would also draw a reset at every step.
"""

from collections.abc import Callable
from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.jax_ways import Array, Way, compiled
from flappy.games import Courses
from flappy.networks import Population

_CAR = {"position": "x", "velocity": "speed"}
# By our game's kind: gymnax's name, and the fields of its state, with ours where they are apart.
TASKS: dict[str, tuple[str, Any]] = {
    "cartpole": ("CartPole-v1", ("x", "x_dot", "theta", "theta_dot")),
    "acrobot": ("Acrobot-v1", ("joint_angle1", "joint_angle2", "velocity_1", "velocity_2")),
    "pendulum": ("Pendulum-v1", {"theta": "angle", "theta_dot": "spin", "last_u": "total"}),
    "mountain_car": ("MountainCar-v0", _CAR),
    "mountain_car_continuous": ("MountainCarContinuous-v0", _CAR),
}


def stepper(game: Any, logits: Callable[..., Array]) -> Callable[[list[Array], tuple], tuple]:
    """Make `step(weights, (state, alive, steps, return))`, which gives the next such tuple."""
    env, params = gymnax.make(TASKS[game.kind][0])

    def step(weights: list[Array], carried: tuple) -> tuple:
        state, alive, steps, total = carried
        if game.kind == "cartpole":
            x, angle = state.x / params.x_threshold, state.theta / params.theta_threshold_radians
            action = (logits(weights, [x, state.x_dot, angle, state.theta_dot])[0] > 0) * 1.0
        else:
            out = logits(weights, [*env.get_obs(state)])
            action = out[0].clip(*game.action_bounds[0]) if game.action_bounds else out.argmax()
        _, state, reward, done, _ = env.step_env(jax.random.key(0), state, action, params)
        return state, alive & ~done, steps + alive, total + alive * reward

    return step


def rollout(
    game: Any, way: Way, population: Population, courses: Courses, max_steps: int
) -> Callable[[], np.ndarray]:
    """Compiles, and returns a function that plays and gives the steps, [P, E]."""
    (name, fields), ours = TASKS[game.kind], game.reset(courses, 1)
    env, params = gymnax.make(name)
    blank, step = env.reset_env(jax.random.key(0), params)[1], stepper(game, way.network)

    def episode(weights: list[Array], *start: Array) -> Array:
        first = (blank.replace(**dict(zip(fields, start, strict=True))), True, 0, 0.0)
        _, _, steps, total = jax.lax.fori_loop(0, max_steps, lambda _, c: step(weights, c), first)
        return steps * jnp.isfinite(total)  # or XLA would leave the return out

    if isinstance(fields, dict):
        starts = [getattr(ours, field)[0].numpy() for field in fields.values()]
    else:
        starts = [*ours.motion[0].numpy().T]
    return compiled(episode, way, population, *starts)
