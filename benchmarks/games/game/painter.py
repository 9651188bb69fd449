"""Painter: walk over a large floor that wraps round, and paint all you can before you run dry."""

from dataclasses import dataclass

import torch
from torch import Tensor

import flappy

BARE, PAINTED, POT = 0, 1, 2
MOVES = torch.tensor([[-1, 0], [1, 0], [0, -1], [0, 1]])


@dataclass(frozen=True)
class Floors(flappy.State):
    floor: Tensor  # [P, E, size, size], int8
    at: Tensor  # [P, E, 2]: row, column
    paint: Tensor
    painted: Tensor


@flappy.register("painter")
@dataclass(frozen=True)
class Painter(flappy.Game[Floors]):
    size: int
    bucket: int  # steps of paint at the start
    pot: int  # and in each pot

    causes = ("ran_dry",)
    actions = ("up", "down", "left", "right")
    observation_shape = (25,)

    def reset(self, courses: flappy.Courses, population_size: int) -> Floors:
        device = courses.seeds.device
        course = torch.arange(len(courses), device=device)[:, None, None]
        counter = torch.arange(self.size**2, device=device).view(self.size, self.size)
        draws = courses.draw(course, counter, 100)
        floor = torch.where(draws < 3, POT, torch.where(draws < 20, PAINTED, BARE)).to(torch.int8)
        at = torch.full((len(courses), 2), self.size // 2, device=device)
        return Floors.start(
            courses, population_size, floor=floor, at=at, paint=self.bucket, painted=0
        )

    def observe(self, state: Floors) -> Tensor:
        """The 5 x 5 cells around the painter: 0 if bare, -1 if painted, and 1 for a pot."""
        span = torch.arange(-2, 3, device=state.at.device)
        rows = (state.at[..., 0, None, None] + span[:, None]) % self.size
        columns = (state.at[..., 1, None, None] + span) % self.size
        seen = state.floor.flatten(-2).gather(-1, (rows * self.size + columns).flatten(-2))
        return (seen == POT).float() - (seen == PAINTED).float()

    def step(self, state: Floors, action: Tensor) -> Floors:
        at = (state.at + MOVES.to(action.device)[action]) % self.size
        cell = (at[..., 0] * self.size + at[..., 1]).unsqueeze(-1)
        floor = state.floor.flatten(-2)
        found = floor.gather(-1, cell).squeeze(-1)
        paint = state.paint - 1 + self.pot * (found == POT).int()
        return state.advanced(
            floor=floor.scatter(-1, cell, PAINTED).view_as(state.floor),
            at=at,
            paint=paint,
            painted=state.painted + (found != PAINTED),
            cause=torch.where(paint > 0, flappy.ALIVE, 1),
        )

    def outcome(self, state: Floors) -> flappy.Outcome:
        return flappy.Outcome(state.painted, state.steps, state.cause, counters={})
