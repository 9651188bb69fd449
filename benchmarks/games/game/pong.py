"""Pong: return a ball that gets faster, against a scripted opponent with a slow paddle."""

from dataclasses import dataclass

import torch
from torch import Tensor

import flappy

MISSED = 1


@dataclass(frozen=True)
class Rally(flappy.State):
    ball: Tensor  # [P, E, 2]: x and y, from -1 to 1; the player is at x = -1
    velocity: Tensor  # [P, E, 2]
    paddles: Tensor  # [P, E, 2]: the heights of the player and the opponent
    returns: Tensor  # [P, E]


@flappy.register("pong")
@dataclass(frozen=True)
class Pong(flappy.Game[Rally]):
    ball_speed: float
    paddle_speed: float
    opponent_speed: float
    paddle_reach: float

    causes = ("missed",)
    actions = ("down", "stay", "up")
    observation_shape = (6,)

    def reset(self, courses: flappy.Courses, population_size: int) -> Rally:
        course = torch.arange(len(courses), device=courses.seeds.device)
        slope = courses.draw(course, torch.zeros_like(course), 201).float() / 100 - 1
        velocity = torch.stack([-torch.ones_like(slope), slope], dim=-1) * self.ball_speed
        middle = torch.zeros_like(velocity)
        return Rally.start(
            courses, population_size, ball=middle, velocity=velocity, paddles=middle, returns=0
        )

    def observe(self, state: Rally) -> Tensor:
        return torch.cat([state.ball, state.velocity / self.ball_speed, state.paddles], dim=-1)

    def step(self, state: Rally, action: Tensor) -> Rally:
        x, y = (state.ball + state.velocity).unbind(-1)
        vx, vy = state.velocity.unbind(-1)
        bounced = y.abs() > 1
        y = torch.where(bounced, 2 * torch.sign(y) - y, y)
        vy = torch.where(bounced, -vy, vy)

        chase = (y - state.paddles[..., 1]).clamp(-self.opponent_speed, self.opponent_speed)
        moves = torch.stack([(action - 1) * self.paddle_speed, chase], dim=-1)
        paddles = torch.clamp(state.paddles + moves, -1, 1)

        at_end, mine = x.abs() >= 1, x < 0
        offset = (y - torch.where(mine, paddles[..., 0], paddles[..., 1])) / self.paddle_reach
        hit = at_end & (offset.abs() <= 1)
        x = torch.where(hit, 2 * x.sign() - x, x)
        vx = torch.where(hit, (-1.05 * vx).clamp(-0.2, 0.2), vx)
        vy = torch.where(hit, 0.5 * vy + offset * self.ball_speed, vy)

        cause = torch.where(at_end & ~hit, torch.where(mine, MISSED, flappy.WON), flappy.ALIVE)
        return state.advanced(
            ball=torch.stack([x, y], dim=-1),
            velocity=torch.stack([vx, vy], dim=-1),
            paddles=paddles,
            returns=state.returns + (hit & mine).long(),
            cause=cause,
        )

    def outcome(self, state: Rally) -> flappy.Outcome:
        score = state.returns + 20 * (state.cause == flappy.WON)
        return flappy.Outcome(score, state.steps, state.cause, {"returns": state.returns})
