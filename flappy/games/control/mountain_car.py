"""MountainCar-v0: rock a car out of a valley, with an engine that is too weak to climb."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from flappy.games import (
    ALIVE,
    WON,
    Box,
    Circle,
    Courses,
    Game,
    Line,
    Outcome,
    Polygon,
    Scene,
    State,
)
from flappy.games.control.parts import BLUE, GREY, ORANGE, SLATE, Point, uniform
from flappy.games.registry import register
from flappy.games.scenes import Shape, players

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
    shares_a_field = True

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
        (u, v), places = _on_the_road(self.goal), state.x[:, 0].tolist()
        flag = Polygon(((u, v - 0.17), (u + 0.09, v - 0.14), (u, v - 0.11)), ORANGE)
        shapes: list[Shape] = [Line(u, v + 0.01, u, v - 0.17, GREY, 0.01), flag, _HILLS]
        for player, colour in players(state.steps, state.cause > ALIVE, state.time, BLUE):
            shapes += _car(places[player], colour)
        return Scene(2, 1.2, shapes)


def _on_the_road(x: float, height: float = 0) -> Point:
    """In the picture, so far above the road."""
    slope = _slope(x)
    u, v = x - LEFT + 0.1, 0.68 - 0.45 * math.sin(3 * x)
    return u - height * math.sin(slope), v - height * math.cos(slope)


def _slope(x: float) -> float:
    return math.atan(3 * 0.45 * math.cos(3 * x))


def _car(x: float, colour: str) -> list[Shape]:
    (u, v), apart = _on_the_road(x, 0.05), 0.04 * math.cos(_slope(x))
    body = Box(u - 0.065, v - 0.025, u + 0.065, v + 0.025, colour, turn=-math.degrees(_slope(x)))
    wheels = (_on_the_road(x + side * apart, 0.018) for side in (-1, 1))
    return [body, *(Circle(*wheel, 0.018, "#f5f1e6") for wheel in wheels)]


_HILLS = Polygon((*(_on_the_road(LEFT - 0.1 + i / 50) for i in range(101)), (2, 2), (0, 2)), SLATE)
