"""The peer for game=maze: the real Kheperax's `step`, in a `jit(vmap(scan))` on each core.

Unlike Kheperax's own scoring function, it keeps no transitions. The network is the same as ours.
Run by itself, it holds our states to Kheperax's, step by step: python -m benchmarks.kheperax_peer
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch
from kheperax.tasks.config import KheperaxConfig
from kheperax.tasks.main import KheperaxTask

from benchmarks.common import config
from benchmarks.jax_ways import Array, Way, compiled
from flappy.games import Courses
from flappy.networks import Population

vars(jax).update(tree_leaves=jax.tree.leaves, tree_map=jax.tree.map)  # names that JAX has dropped


def rollout(
    game: Any, way: Way, population: Population, courses: Courses, max_steps: int
) -> Callable[[], np.ndarray]:
    """Compiles, and returns a function that plays and gives the steps, [P, E]."""
    task = KheperaxTask(KheperaxConfig.get_default())

    def episode(weights: list[Array], seed: Array) -> Array:
        def step(carried: tuple, _: None) -> tuple:
            state = task.step(carried[0], way.network(weights, carried[0].obs))
            return (state, carried[1] + state.reward), None

        (end, total), _ = jax.lax.scan(
            step, (task.reset(jax.random.key(seed)), 0.0), length=max_steps
        )
        return max_steps * jax.numpy.isfinite(total + end.robot.posture.x)  # or XLA would skip it

    return compiled(episode, way, population, courses.seeds.int().numpy())


def reference_steps(robots: int, steps: int) -> dict[str, np.ndarray]:
    """Kheperax under random actions: each is [robots, steps + 1, ...], from the first state."""
    task, random = KheperaxTask(KheperaxConfig.get_default()), np.random.default_rng(0)
    state, step = (
        jax.vmap(task.reset)(jax.random.split(jax.random.key(0), robots)),
        jax.jit(jax.vmap(task.step)),
    )
    rows, usual = [], random.uniform(-1, 1, (robots, 1))
    for _ in range(steps + 1):
        action = (usual + random.normal(0, 0.3, (robots, 2))).astype(np.float32)
        pose, after = state.robot.posture, step(state, action)
        rows.append((np.stack([pose.x, pose.y, pose.angle], -1), state.obs, action, after.reward))
        state = after
    columns = (np.stack(column, 1) for column in zip(*rows, strict=True))
    return dict(zip(("pose", "seen", "action", "reward"), columns, strict=True))


def main() -> None:
    theirs, game = (
        {k: torch.tensor(v) for k, v in reference_steps(2000, 250).items()},
        config("game=maze").game,
    )
    state, errors = game.reset(Courses.test(1), 2000), []
    for step in range(250):
        state = game.step(state, game.act(state, theirs["action"][:, step, None]))
        ours = torch.cat([state.x, state.y, game.observe(state)[:, 0]], 1)
        wanted = torch.cat([theirs["pose"][:, step + 1, :2], theirs["seen"][:, step + 1]], 1)
        errors.append((ours - wanted).abs().amax(1))
    worst = torch.stack(errors).amax(0)
    print(f"{(worst < 1e-3).double().mean():.2%} of 2,000 robots stay within 0.001 for 250 steps.")
    print(f"The median of their largest differences is {worst.median():.1g}.")


if __name__ == "__main__":
    main()
