"""MountainCar-v0: rock a car out of a valley, with an engine that is too weak to climb."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from flappy.games import ALIVE, WON, Box, Courses, Game, Outcome, Scene, State
from flappy.games.control.parts import BLUE, GREY, ORANGE, Point, dot, uniform
from flappy.games.registry import register

LEFT, RIGHT, TOP_SPEED = -1.2, 0.6, 0.07


@dataclass(frozen=True)
class Cars(State):
    x: Tensor
    speed: Tensor
    total: Tensor  # of the rewards


@register("mountain_car")
@dataclass(frozen=True)
class MountainCar(Game[Cars]):
    gravity: Annotated[float, Field(ge=0, le=1)]
    power: Annotated[float, Field(gt=0, le=1)]
    goal: Annotated[float, Field(gt=-0.4, le=RIGHT)]

    causes = ()
    actions = ("left", "coast", "right")
    observation_shape = (2,)
    observation_names = ("x", "speed")

    def reset(self, courses: Courses, population_size: int) -> Cars:
        x = uniform(courses, 0, -0.6, -0.4)
        return Cars.start(courses, population_size, x=x, speed=0.0, total=0.0)

    def observe(self, state: Cars) -> Tensor:
        return torch.stack([state.x, state.speed], dim=-1)

    def step(self, state: Cars, action: Tensor) -> Cars:
        push = self.push(action)
        speed = state.speed + (self.power * push - self.gravity * (3 * state.x).cos())
        speed = speed.clamp(-TOP_SPEED, TOP_SPEED)
        x = (state.x + speed).clamp(LEFT, RIGHT)
        speed = torch.where(x <= LEFT, speed.clamp(min=0), speed)
        arrived = (x >= self.goal) & (speed >= 0)
        total = state.total + self.reward(push, arrived)
        return state.advanced(x=x, speed=speed, total=total, cause=torch.where(arrived, WON, ALIVE))

    def push(self, action: Tensor) -> Tensor:
        """From −1 to 1."""
        return action - 1

    def reward(self, push: Tensor, arrived: Tensor) -> Tensor | float:
        return -1.0

    def outcome(self, state: Cars) -> Outcome:
        return Outcome(state.total, state.steps, state.cause, {})

    def observation_bounds(self) -> tuple[Tensor, Tensor]:
        return torch.tensor([LEFT, -TOP_SPEED]), torch.tensor([RIGHT, TOP_SPEED])

    def describe(self, state: Cars) -> dict[str, float]:
        return {"x": float(state.x[0, 0]), "speed x100": 100 * float(state.speed[0, 0])}

    def scene(self, state: Cars) -> Scene:
        places = (_on_the_road(LEFT - 0.1 + i / 100) for i in range(200))
        road = [Box(u, v, u + 0.014, 1.2, "#3a4352") for u, v in places]
        (u, v), (x, y) = _on_the_road(self.goal), _on_the_road(float(state.x[0, 0]))
        flag = [Box(u, v - 0.15, u + 0.01, v, GREY), Box(u, v - 0.15, u + 0.07, v - 0.1, ORANGE)]
        return Scene(2, 1.2, [*road, *flag, dot((x, y - 0.04), 0.08, BLUE)])


def _on_the_road(x: float) -> Point:
    return x - LEFT + 0.1, 0.65 - 0.45 * math.sin(3 * x)
