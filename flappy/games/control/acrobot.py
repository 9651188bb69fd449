"""Acrobot-v1: two links hang from a bar. Swing the tip above it, with a motor between the links.

The equations are those of Sutton and Barto's "Reinforcement Learning", for links of 1 kg and 1 m
with a moment of inertia of 1.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from flappy.games import ALIVE, WON, Circle, Courses, Game, Line, Outcome, Scene, State, Text
from flappy.games.control.parts import BLUE, GREY, ORANGE, SLATE, rod, uniform, wrapped
from flappy.games.registry import register

TOP_SPINS = (4 * math.pi, 9 * math.pi)


@dataclass(frozen=True)
class Links(State):
    # [P, E, 4]: the upper link's angle from straight down, the lower's from the upper; their spins.
    motion: Tensor


@register("acrobot")
@dataclass(frozen=True)
class Acrobot(Game[Links]):
    gravity: Annotated[float, Field(ge=0, le=1000)]
    torque: Annotated[float, Field(gt=0, le=1000)]

    causes = ()
    actions = ("backward", "rest", "forward")
    observation_shape = (6,)
    observation_names = ("cos_1", "sin_1", "cos_2", "sin_2", "spin_1", "spin_2")

    def reset(self, courses: Courses, population_size: int) -> Links:
        motion = torch.stack([uniform(courses, draw, -0.1, 0.1) for draw in range(4)], dim=-1)
        return Links.start(courses, population_size, motion=motion)

    def observe(self, state: Links) -> Tensor:
        upper, lower, *spins = state.motion.unbind(-1)
        return torch.stack([upper.cos(), upper.sin(), lower.cos(), lower.sin(), *spins], dim=-1)

    def step(self, state: Links, action: Tensor) -> Links:
        """One Runge-Kutta step of the fourth order."""
        torque, seconds = self.torque * (action - 1), float(self.step_seconds)
        a = self._change(state.motion, torque)
        b = self._change(state.motion + seconds / 2 * a, torque)
        c = self._change(state.motion + seconds / 2 * b, torque)
        d = self._change(state.motion + seconds * c, torque)
        upper, lower, *spins = (state.motion + seconds / 6 * (a + d + 2 * (b + c))).unbind(-1)

        upper, lower = wrapped(upper), wrapped(lower)
        spins = [spin.clamp(-top, top) for spin, top in zip(spins, TOP_SPINS, strict=True)]
        height = -upper.cos() - (upper + lower).cos()
        cause = torch.where(height > 1, WON, ALIVE)
        return state.advanced(motion=torch.stack([upper, lower, *spins], dim=-1), cause=cause)

    def _change(self, motion: Tensor, torque: Tensor) -> Tensor:
        """How fast each value of `motion` changes."""
        upper, lower, spin_1, spin_2 = motion.unbind(-1)
        cos, sin = lower.cos(), lower.sin()
        inertia, coupling = 3.5 + cos, 1.25 + 0.5 * cos
        pull_2 = 0.5 * self.gravity * (upper + lower).sin()
        pull_1 = 1.5 * self.gravity * upper.sin() + pull_2 - sin * spin_2 * (0.5 * spin_2 + spin_1)
        share = coupling / inertia
        turn_2 = (torque + share * pull_1 - 0.5 * sin * spin_1**2 - pull_2) / (
            1.25 - share * coupling
        )
        return torch.stack([spin_1, spin_2, -share * turn_2 - pull_1 / inertia, turn_2], dim=-1)

    def outcome(self, state: Links) -> Outcome:
        """Each step costs 1, except the one that wins."""
        return Outcome((state.cause == WON).float() - state.steps, state.steps, state.cause, {})

    def observation_bounds(self) -> tuple[Tensor, Tensor]:
        high = torch.tensor([1, 1, 1, 1, *TOP_SPINS])
        return -high, high

    def scene(self, state: Links) -> Scene:
        upper, lower, *_ = state.motion[0, 0].tolist()
        bar, joint = (2.2, 2.2), (2.2 + math.sin(upper), 2.2 + math.cos(upper))
        tip = (joint[0] + math.sin(upper + lower), joint[1] + math.cos(upper + lower))
        goal = (Line(0, 1.2, 4.4, 1.2, GREY, 0.02), Text(0.4, 1.04, "goal", GREY, 0.2))
        links = [*rod(bar, joint, 0.18, BLUE), *rod(joint, tip, 0.18, ORANGE)]
        return Scene(4.4, 4.4, [*goal, Circle(*bar, 0.2, SLATE), *links])
