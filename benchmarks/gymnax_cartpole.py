"""gymnax's own cart-pole, from the same starts as examples/cartpole.

It calls `step_env`, not `step`, which would also draw a reset at every step.
"""

from collections.abc import Callable
from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments.classic_control.cartpole import EnvState

from benchmarks.jax_ways import Array, Way, compiled
from flappy.games import Courses
from flappy.models import Population


def rollout(
    game: Any, way: Way, population: Population, courses: Courses, max_steps: int
) -> Callable[[], np.ndarray]:
    """Compiles, and returns a function that plays and gives the steps, [P, E]."""
    env, params = gymnax.make("CartPole-v1")
    params, key = params.replace(max_steps_in_episode=max_steps), jax.random.key(0)

    def episode(weights: list[Array], start: Array) -> Array:
        def step(carried: tuple, _: None) -> tuple:
            cart, alive, steps = carried
            x, angle = cart.x / params.x_threshold, cart.theta / params.theta_threshold_radians
            action = way.network(weights, [x, cart.x_dot, angle, cart.theta_dot]) > 0
            _, cart, _, done, _ = env.step_env(key, cart, action.astype(jnp.float32), params)
            return (cart, alive & ~done, steps + alive), None

        cart = EnvState(time=0, x=start[0], x_dot=start[1], theta=start[2], theta_dot=start[3])
        return jax.lax.scan(step, (cart, True, jnp.int32(0)), length=max_steps)[0][2]

    return compiled(episode, way, population, game.reset(courses, 1).motion[0].numpy())
