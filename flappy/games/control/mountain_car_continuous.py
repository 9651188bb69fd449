"""MountainCarContinuous-v0: the mountain car with a throttle, which pays for its fuel."""

from dataclasses import dataclass

from torch import Tensor

from flappy.games.control.mountain_car import MountainCar
from flappy.games.registry import register


@register("mountain_car_continuous")
@dataclass(frozen=True)
class ContinuousMountainCar(MountainCar):
    actions = ("push",)  # type: ignore[assignment]
    action_bounds = ((-1.0, 1.0),)

    def push(self, action: Tensor) -> Tensor:
        return action[..., 0]

    def reward(self, push: Tensor, arrived: Tensor) -> Tensor:
        return 100 * arrived - 0.1 * push**2
