"""Brick breaker: keep three balls in play with a paddle. The upper bricks take several hits."""

from dataclasses import dataclass

import torch
from torch import Tensor

import flappy

BALLS, SUBSTEPS = 3, 3  # a ball moves in short hops, so that it can't pass through a brick
SKY = 3  # empty rows above the wall; a brick is 1 by 1


@dataclass(frozen=True)
class Courts(flappy.State):
    bricks: Tensor  # [P, E, rows, columns]: the hits that each can still take
    ball: Tensor  # [P, E, BALLS, 2]: x, y
    velocity: Tensor  # [P, E, BALLS, 2]
    paddle: Tensor
    hits: Tensor


@flappy.register("bricks")
@dataclass(frozen=True)
class Bricks(flappy.Game[Courts]):
    rows: int
    columns: int
    height: float
    paddle_width: float

    causes = ("lost_the_balls",)
    actions = ("stay", "left", "right")

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return (4 * BALLS + 1 + self.columns,)

    def reset(self, courses: flappy.Courses, population_size: int) -> Courts:
        count, device = len(courses), courses.seeds.device
        strength = 3 - 3 * torch.arange(self.rows, device=device) // self.rows
        bricks = strength[:, None].repeat(count, 1, self.columns).int()
        course, each = torch.arange(count, device=device), torch.arange(BALLS, device=device)
        aim = courses.draw(course[:, None], each, 1001) / 1000 - 0.5
        ball = torch.zeros(count, BALLS, 2, device=device)
        ball[..., 0], ball[..., 1] = self.columns / 2, self.height - 1 - 4 * each
        velocity = torch.stack([aim, torch.full_like(aim, -0.6)], dim=-1)
        wall = {"bricks": bricks, "ball": ball, "velocity": velocity}
        return Courts.start(courses, population_size, **wall, paddle=self.columns / 2, hits=0)

    def observe(self, state: Courts) -> Tensor:
        x, y = state.ball.unbind(-1)
        paddle = state.paddle.unsqueeze(-1)
        in_play = y < self.height
        balls = [(x - paddle) / self.columns * in_play, y / self.height * in_play]
        wall = (state.bricks > 0).float().mean(-2)
        return torch.cat([*balls, state.velocity.flatten(-2), paddle / self.columns, wall], -1)

    def step(self, state: Courts, action: Tensor) -> Courts:
        move = torch.tensor([0.0, -1.0, 1.0], device=action.device)[action]
        paddle = (state.paddle + move).clamp(0, self.columns)
        bricks, hits = state.bricks.flatten(-2).clone(), state.hits
        (x, y), (vx, vy) = state.ball.unbind(-1), state.velocity.unbind(-1)

        for _ in range(SUBSTEPS):
            in_play = y < self.height
            new_x, new_y = x + vx / SUBSTEPS, y + vy / SUBSTEPS
            row, column = new_y.floor().long() - SKY, new_x.floor().long()
            in_wall = (row >= 0) & (row < self.rows) & (column >= 0) & (column < self.columns)
            cell = torch.where(in_wall, row * self.columns + column, 0)
            hit = in_wall & (bricks.gather(-1, cell) > 0)
            bricks.scatter_add_(-1, cell, -hit.int())
            hits = hits + hit.sum(-1, dtype=torch.int32)

            sideways = column != x.floor().long()
            offset = (new_x - paddle.unsqueeze(-1)) / (self.paddle_width / 2)
            caught = in_play & (new_y >= self.height) & (offset.abs() <= 1)
            flip_x = (new_x < 0) | (new_x >= self.columns) | (hit & sideways)
            flip_y = (new_y < 0) | caught | (hit & ~sideways)
            vx = torch.where(caught, 0.7 * offset, torch.where(flip_x, -vx, vx))
            vy = torch.where(flip_y, -vy, vy)
            moves = in_play & ~flip_x & ~flip_y
            x, y = torch.where(moves, new_x, x), torch.where(moves, new_y, y)

        bricks = bricks.clamp(min=0)
        cause = torch.where((y < self.height).any(-1), flappy.ALIVE, 1)
        cause = cause.masked_fill(bricks.sum(-1) == 0, flappy.WON)
        return state.advanced(
            bricks=bricks.unflatten(-1, (self.rows, self.columns)),
            ball=torch.stack([x, y], dim=-1),
            velocity=torch.stack([vx, vy], dim=-1),
            paddle=paddle,
            hits=hits,
            cause=cause,
        )

    def outcome(self, state: Courts) -> flappy.Outcome:
        return flappy.Outcome(state.hits, state.steps, state.cause, counters={})
