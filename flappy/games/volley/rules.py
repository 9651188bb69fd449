"""The physics of Slime Volleyball. The fence stands at x = 0, and y points up."""

from typing import NamedTuple

import torch
from torch import Tensor

DT, GRAVITY = 1 / 30, -29.4
WALL, GROUND, CEILING = 24.0, 1.5, 48.0
FENCE_TOP, FENCE_RADIUS = 3.5, 0.5  # a disc of that radius sits on it
BALL_RADIUS, TOP_SPEED, SERVE_HEIGHT = 0.5, 22.5, 12.0
SLIME_RADIUS, RUN, JUMP = 1.5, 17.5, 13.5
NUDGE = 0.1
MARGIN = NUDGE * DT


class Disc(NamedTuple):
    """The ball or a slime."""

    x: Tensor
    y: Tensor
    vx: Tensor
    vy: Tensor

    def mirrored(self) -> "Disc":
        return self._replace(x=-self.x, vx=-self.vx)

    def where(self, keep: Tensor, other: "Disc") -> "Disc":
        return Disc(*(torch.where(keep, *pair) for pair in zip(self, other, strict=True)))


def run_and_jump(slime: Disc, forward: Tensor, backward: Tensor, jump: Tensor) -> Disc:
    """Move a slime on the right half, by its three buttons. Forward is toward the fence."""
    dtype = slime.x.dtype
    vx = RUN * (backward.to(dtype) - forward.to(dtype))
    vy = torch.where(slime.y <= GROUND + MARGIN, JUMP * jump.to(dtype), slime.vy + GRAVITY * DT)
    x, y = slime.x + vx * DT, slime.y + vy * DT
    nearest, furthest = FENCE_RADIUS + SLIME_RADIUS, WALL - SLIME_RADIUS
    vx, vy = vx.masked_fill((x <= nearest) | (x >= furthest), 0), vy.masked_fill(y <= GROUND, 0)
    return Disc(x.clamp(nearest, furthest), y.clamp(min=GROUND), vx, vy)


def fly(ball: Disc) -> Disc:
    vx, vy = ball.vx, ball.vy + GRAVITY * DT
    slowing = (TOP_SPEED / (vx * vx + vy * vy).sqrt()).clamp(max=1)
    vx, vy = vx * slowing, vy * slowing
    return Disc(ball.x + vx * DT, ball.y + vy * DT, vx, vy)


def bounce(ball: Disc, obstacle: Disc, radius: float) -> Disc:
    """If the ball touches the obstacle, nudge it clear and reflect it. A slime is a whole disc."""
    dx, dy, reach = ball.x - obstacle.x, ball.y - obstacle.y, radius + BALL_RADIUS
    squared = dx * dx + dy * dy
    distance = squared.sqrt().clamp(min=1e-9)
    nx, ny = dx / distance, dy / distance
    push = NUDGE * ((reach - distance) / NUDGE).ceil()
    kick = -2 * ((ball.vx - obstacle.vx) * nx + (ball.vy - obstacle.vy) * ny)
    after = Disc(ball.x + push * nx, ball.y + push * ny, ball.vx + kick * nx, ball.vy + kick * ny)
    return after.where(squared < reach**2, ball)


def fence_top(like: Tensor) -> Disc:
    zero = torch.zeros_like(like)
    return Disc(zero, zero + FENCE_TOP, zero, zero)


def keep_in_court(ball: Disc, x_before: Tensor) -> Disc:
    """Turn the ball back at the walls, the ceiling and the fence's sides.

    The fence stops only a ball that comes from outside it.
    """
    x, y, vx, vy = ball
    wall, ceiling, fence = WALL - BALL_RADIUS, CEILING - BALL_RADIUS, FENCE_RADIUS + BALL_RADIUS
    at_wall, at_ceiling = x.abs() >= wall, y >= ceiling
    x, vx = torch.where(at_wall, x.sign() * (wall - MARGIN), x), torch.where(at_wall, -vx, vx)
    y, vy = y.masked_fill(at_ceiling, ceiling - MARGIN), torch.where(at_ceiling, -vy, vy)
    side = x_before.sign()
    at_fence = (side * x <= fence) & (x_before.abs() > fence) & (y <= FENCE_TOP)
    x, vx = torch.where(at_fence, side * (fence + MARGIN), x), torch.where(at_fence, -vx, vx)
    return Disc(x, y, vx, vy)
