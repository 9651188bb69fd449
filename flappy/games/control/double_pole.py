"""Two poles on one cart, after Wieland (1991), "Evolving Neural Network Controllers for Unstable
Systems". One push must keep both up, which it can only because they fall at different rates.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from flappy.games import ALIVE, Box, Circle, Courses, Game, Goal, Outcome, Scene, State
from flappy.games.control.parts import BLUE, GREY, ORANGE, SLATE, rod, uniform
from flappy.games.registry import register
from flappy.games.scenes import Shape

GRAVITY, FRICTION = -9.8, 0.000002  # the friction is in the poles' hinges
CART_MASS, MASS_PER_HALF_LENGTH = 1.0, 0.2  # kg, and kg/m
TRACK, FALLEN = 2.4, math.radians(36)  # how far the cart may go, and a pole may lean
FIRST_X, FIRST_LEAN = 1.0, math.radians(4.5)
RECENT = 100  # steps, about
OFF_THE_TRACK, LONG_POLE, SHORT_POLE = 1, 2, 3
_POSITIONS, _SPEEDS = ("x", "long_angle", "short_angle"), ("speed", "long_spin", "short_spin")
_UNITS = (TRACK, FALLEN, FALLEN, 2.0, 2.0, 4.0)  # of what a network sees
_LARGEST_SEEN = 100.0  # only a far greater force than the default reaches it

HalfLength = Annotated[float, Field(ge=0.01, le=10)]


@dataclass(frozen=True)
class Carts(State):
    motion: Tensor  # [P, E, 6]: x and the two angles, and then their speeds
    wobble: Tensor  # |x| + |speed| + the long pole's |angle| + |spin|, averaged over recent steps


@register("double_pole")
@dataclass(frozen=True)
class DoublePole(Game[Carts]):
    observation: Literal["positions", "full"]
    force: Annotated[float, Field(gt=0, le=1000)]
    long_half_length: HalfLength
    short_half_length: HalfLength

    causes = ("off_the_track", "long_pole_fell", "short_pole_fell")
    actions = ("push",)
    action_bounds = ((-1, 1),)
    survivors_tie = True

    @property
    def observation_names(self) -> tuple[str, ...]:
        return _POSITIONS + _SPEEDS * (self.observation == "full")

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return (len(self.observation_names),)

    def reset(self, courses: Courses, population_size: int) -> Carts:
        x = uniform(courses, 0, -FIRST_X, FIRST_X)
        lean = uniform(courses, 1, -FIRST_LEAN, FIRST_LEAN)
        motion = torch.stack([x, lean, *[torch.zeros_like(x)] * 4], -1)
        return Carts.start(courses, population_size, motion=motion, wobble=0.0)

    def observe(self, state: Carts) -> Tensor:
        seen = state.motion.unbind(-1)[: len(self.observation_names)]
        scaled = [x * (1 / unit) for x, unit in zip(seen, _UNITS, strict=False)]
        return torch.stack(scaled, -1).clamp(-_LARGEST_SEEN, _LARGEST_SEEN)

    def step(self, state: Carts, action: Tensor) -> Carts:
        motion, force, h = state.motion, self.force * action[..., 0], float(self.step_seconds) / 2
        for _ in range(2):  # steps of the Runge-Kutta method
            a = self._rates(motion, force)
            b = self._rates(motion + h / 2 * a, force)
            c = self._rates(motion + h / 2 * b, force)
            d = self._rates(motion + h * c, force)
            motion = motion + h / 6 * (a + d + 2 * (b + c))
        x, long_angle, short_angle, speed, long_spin, _ = motion.abs().unbind(-1)
        cause = torch.where(short_angle <= FALLEN, ALIVE, SHORT_POLE)
        cause = torch.where(long_angle > FALLEN, LONG_POLE, cause)
        cause = torch.where(x > TRACK, OFF_THE_TRACK, cause)
        wobble = state.wobble + (x + speed + long_angle + long_spin - state.wobble) * (1 / RECENT)
        return state.advanced(cause=cause, motion=motion, wobble=wobble)

    def _rates(self, motion: Tensor, force: Tensor) -> Tensor:
        """How fast each of the six numbers is changing."""
        _, *angles, speed, long_spin, short_spin = motion.unbind(-1)
        halves, spins = (self.long_half_length, self.short_half_length), (long_spin, short_spin)
        inertia: Tensor | float = CART_MASS
        poles = []
        for half, angle, spin in zip(halves, angles, spins, strict=True):
            mass, sin, cos = MASS_PER_HALF_LENGTH * half, angle.sin(), angle.cos()
            lean = FRICTION / (mass * half) * spin + GRAVITY * sin
            force = force + mass * half * spin * spin * sin + 0.75 * mass * cos * lean
            inertia = inertia + (mass - 0.75 * mass * cos * cos)
            poles.append((half, cos, lean))
        acceleration = force / inertia
        turns = [-0.75 / half * (acceleration * cos + lean) for half, cos, lean in poles]
        return torch.stack([speed, *spins, acceleration, *turns], -1)

    def outcome(self, state: Carts) -> Outcome:
        return Outcome(state.steps.long(), state.steps, state.cause, {"wobble": state.wobble})

    def solved_when(self, max_steps: int) -> Goal | None:
        return Goal(survive=True)

    def observation_bounds(self) -> tuple[Tensor, Tensor]:
        high = torch.full(self.observation_shape, _LARGEST_SEEN)
        return -high, high

    def describe(self, state: Carts) -> dict[str, float]:
        return dict(zip(_POSITIONS + _SPEEDS, state.motion[0, 0].tolist(), strict=True))

    def scene(self, state: Carts) -> Scene:
        x, *angles = state.motion[0, 0, :3].tolist()
        middle, ground = TRACK + 0.5, 2 * max(self.long_half_length, self.short_half_length) + 0.4
        x += middle
        rail, ends = ground + 0.24, (middle - TRACK - 0.3, middle + TRACK + 0.3)
        shapes: list[Shape] = [
            Box(0, rail, 2 * middle, rail + 0.3, SLATE),
            *(Box(end - 0.06, rail - 0.2, end + 0.06, rail, SLATE) for end in ends),
            Box(x - 0.3, ground - 0.04, x + 0.3, ground + 0.15, GREY),
            *(Circle(x + side, rail - 0.07, 0.07, "#f5f1e6") for side in (-0.18, 0.18)),
        ]
        halves = (self.long_half_length, self.short_half_length)
        for foot, half, angle, colour in zip(
            (x - 0.15, x + 0.15), halves, angles, (ORANGE, BLUE), strict=True
        ):
            tip = (foot + 2 * half * math.sin(angle), ground - 2 * half * math.cos(angle))
            shapes += rod((foot, ground), tip, 0.06, colour)
        return Scene(2 * middle, ground + 0.45, shapes)
