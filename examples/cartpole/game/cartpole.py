"""Cart-pole: push a cart left or right to keep a pole upright.

flappy train --config-dir examples/cartpole game=cartpole
flappy replay --game-module examples/cartpole/game/cartpole.py
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

import flappy

FELL, LEFT_THE_TRACK = 1, 2  # 1 + an index into `causes`
GRAVITY, CART_MASS, POLE_MASS = 9.8, 1.0, 0.1
TRACK, STEEPEST = 2.4, math.radians(12)  # to either side


@dataclass(frozen=True)
class Carts(flappy.State):
    motion: Tensor  # [P, E, 4]: x, speed, angle, spin


@flappy.register("cartpole")
@dataclass(frozen=True)
class CartPole(flappy.Game[Carts]):
    force: float  # each field is a key of cartpole.yaml
    pole_length: float

    causes = ("fell", "left_the_track")
    actions = ("left", "right")
    observation_shape = (4,)
    observation_names = ("x", "speed", "angle", "spin")

    def reset(self, courses: flappy.Courses, population_size: int) -> Carts:
        course, value = (torch.arange(n, device=courses.seeds.device) for n in (len(courses), 4))
        draws = courses.draw(course[:, None], value, choices=101)  # [E, 4], from 0 to 100
        return Carts.start(courses, population_size, motion=(draws - 50) / 1000)

    def observe(self, state: Carts) -> Tensor:
        x, speed, angle, spin = state.motion.unbind(-1)
        return torch.stack([x / TRACK, speed, angle / STEEPEST, spin], dim=-1)

    def step(self, state: Carts, action: Tensor) -> Carts:
        _, speed, angle, spin = state.motion.unbind(-1)
        sin, cos = angle.sin(), angle.cos()
        arm, mass = self.pole_length / 2, CART_MASS + POLE_MASS
        force = torch.where(action.bool(), self.force, -self.force)
        push = (force + POLE_MASS * arm * spin**2 * sin) / mass
        torque = (GRAVITY * sin - cos * push) / (arm * (4 / 3 - POLE_MASS * cos**2 / mass))
        change = torch.stack(
            [speed, push - POLE_MASS * arm * torque * cos / mass, spin, torque], -1
        )
        motion = state.motion + float(self.step_seconds) * change

        cause = torch.where(motion[..., 0].abs() > TRACK, LEFT_THE_TRACK, flappy.ALIVE)
        cause = torch.where(motion[..., 2].abs() > STEEPEST, FELL, cause)
        return state.advanced(motion=motion, cause=cause)  # which leaves the dead as they are

    def outcome(self, state: Carts) -> flappy.Outcome:
        return flappy.Outcome(score=state.steps, steps=state.steps, cause=state.cause, counters={})

    # The rest is optional.

    def fate(self, cause: int) -> str:
        return ("still upright", "dropped the pole", "left the track")[cause]

    def scene(self, state: Carts) -> flappy.Scene:
        x, _, angle, _ = state.motion[0, 0].tolist()
        x += 3  # the middle of the picture
        tip = (x + self.pole_length * math.sin(angle), 1.5 - self.pole_length * math.cos(angle))
        track = flappy.Line(3 - TRACK, 1.82, 3 + TRACK, 1.82, "#8b95a5", width=0.04)
        cart = flappy.Box(x - 0.3, 1.5, x + 0.3, 1.8, "#7cc4ff")
        pole = flappy.Line(x, 1.5, *tip, "#ffab5e", width=0.08)
        return flappy.Scene(6, 2, [track, cart, pole])
