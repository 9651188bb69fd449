"""A champion's plain module in real Gymnasium environments, with none of our engines."""

from typing import Any

import gymnasium
import numpy as np
import torch
from torch import nn

from flappy.config.schema import Config

_AT_ONCE = 50  # environments, so that the module is called less often
_IDS = {
    "acrobot": "Acrobot-v1",
    "pendulum": "Pendulum-v1",
    "mountain_car": "MountainCar-v0",
    "mountain_car_continuous": "MountainCarContinuous-v0",
}


@torch.no_grad()
def mean_return(module: nn.Module, config: Config) -> float:
    """On reset seeds from 0, as many as the config has test courses. Observations must be a Box."""
    game: Any = config.game
    id, kwargs = (game.id, game.kwargs) if game.kind == "gym" else (_IDS[game.kind], {})
    limit: Any = {"max_episode_steps": config.max_steps}
    envs, total = [gymnasium.make(id, **limit, **kwargs) for _ in range(_AT_ONCE)], 0.0
    for first in range(0, config.test_episodes, _AT_ONCE):
        seeds = range(first, config.test_episodes)
        seen = {env: env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=False)}
        while seen:
            outputs = module(torch.tensor(np.array([*seen.values()]))).numpy()
            for env, output in zip(list(seen), outputs, strict=True):
                seen[env], reward, *ends, _ = env.step(action(env.action_space, output))
                total += float(reward)
                if any(ends):
                    del seen[env]
    return total / config.test_episodes


def action(space: Any, output: np.ndarray) -> Any:
    if isinstance(space, gymnasium.spaces.Box):
        return output.clip(space.low, space.high)
    return int(output[0] > 0 if len(output) == 1 else output.argmax())
