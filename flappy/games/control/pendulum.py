"""Pendulum-v1: swing a rod up and hold it there, with a motor that is too weak to lift it."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from flappy.games import Circle, Courses, Game, Line, Outcome, Scene, State
from flappy.games.control.parts import ORANGE, SLATE, rod, uniform, wrapped
from flappy.games.registry import register

TOP_SPIN = 8.0


@dataclass(frozen=True)
class Rods(State):
    angle: Tensor  # 0 is upright
    spin: Tensor
    total: Tensor  # of the rewards


@register("pendulum")
@dataclass(frozen=True)
class Pendulum(Game[Rods]):
    gravity: Annotated[float, Field(ge=0, le=1000)]
    max_torque: Annotated[float, Field(gt=0, le=1000)]

    causes = ()
    actions = ("torque",)
    observation_shape = (3,)
    observation_names = ("cos", "sin", "spin")

    @property
    def action_bounds(self) -> tuple[tuple[float, float], ...]:
        return ((-self.max_torque, self.max_torque),)

    def reset(self, courses: Courses, population_size: int) -> Rods:
        angle, spin = uniform(courses, 0, -math.pi, math.pi), uniform(courses, 1, -1, 1)
        return Rods.start(courses, population_size, angle=angle, spin=spin, total=0.0)

    def observe(self, state: Rods) -> Tensor:
        return torch.stack([state.angle.cos(), state.angle.sin(), state.spin], dim=-1)

    def step(self, state: Rods, action: Tensor) -> Rods:
        torque, seconds = action[..., 0], float(self.step_seconds)
        cost = state.angle**2 + 0.1 * state.spin**2 + 0.001 * torque**2
        # A rod of 1 kg and 1 m, turning about its end, has a moment of inertia of 1/3.
        spin = state.spin + 3 * seconds * (self.gravity / 2 * state.angle.sin() + torque)
        spin = spin.clamp(-TOP_SPIN, TOP_SPIN)
        angle = wrapped(state.angle + seconds * spin)
        return state.advanced(angle=angle, spin=spin, total=state.total - cost)

    def outcome(self, state: Rods) -> Outcome:
        return Outcome(state.total, state.steps, state.cause, {})

    def observation_bounds(self) -> tuple[Tensor, Tensor]:
        high = torch.tensor([1, 1, TOP_SPIN])
        return -high, high

    def describe(self, state: Rods) -> dict[str, float]:
        return {"angle": float(state.angle[0, 0]), "spin": float(state.spin[0, 0])}

    def scene(self, state: Rods) -> Scene:
        angle, pivot = float(state.angle[0, 0]), (1.2, 1.2)
        tip = (1.2 - math.sin(angle), 1.2 - math.cos(angle))
        upright = Line(*pivot, 1.2, 0.08, SLATE, 0.015, ornament=True)
        shapes = [upright, Circle(*pivot, 0.14, SLATE), *rod(pivot, tip, 0.12, ORANGE)]
        return Scene(2.4, 2.4, shapes)
