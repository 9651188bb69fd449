"""Wildfire: fly over a burning forest, and drop water to save what you can."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

import flappy

MOVES = torch.tensor([[-1, 0], [1, 0], [0, -1], [0, 1], [0, 0]])
DOUSE = 4
NEIGHBOURS = torch.tensor([[0.5, 1.0, 0.5], [1.0, 0.0, 1.0], [0.5, 1.0, 0.5]])


@dataclass(frozen=True)
class Forests(flappy.State):
    fuel: Tensor  # [P, E, size, size]: the steps for which each cell can still burn
    burning: Tensor  # [P, E, size, size], bool
    pilot: Tensor  # [P, E, 2]: row, column
    water: Tensor


@flappy.register("wildfire")
@dataclass(frozen=True)
class Wildfire(flappy.Game[Forests]):
    size: int  # a multiple of 4
    spread: float  # the chance that one burning neighbour lights a tree in one step
    tank: int

    causes = ("burnt_out",)
    actions = ("up", "down", "left", "right", "douse")
    observation_shape = (22,)

    def reset(self, courses: flappy.Courses, population_size: int) -> Forests:
        count, device = len(courses), courses.seeds.device
        course = torch.arange(count, device=device)[:, None, None]
        cell = torch.arange(self.size**2, device=device).view(self.size, self.size)
        draws = courses.draw(course, cell, 1000)
        fuel = torch.where(draws < 850, 10 + draws % 16, 0).int()
        pilot = torch.full((count, 2), self.size // 2, device=device)
        return Forests.start(
            courses, population_size, fuel=fuel, burning=draws < 8, pilot=pilot, water=self.tank
        )

    def offsets(self, pilot: Tensor) -> tuple[Tensor, Tensor]:
        """How far each row [P, E, size, 1] and column [P, E, 1, size] is from the pilot."""
        line = torch.arange(self.size, device=pilot.device)
        return line[:, None] - pilot[..., 0, None, None], line - pilot[..., 1, None, None]

    def observe(self, state: Forests) -> Tensor:
        fire = state.burning.float()
        coarse = F.avg_pool2d(fire, self.size // 4).flatten(-2)
        dy, dx = self.offsets(state.pilot)
        heat = fire / (1 + dy**2 + dx**2)
        pull = [(heat * way).sum((-2, -1)) for way in (dy.sign(), dx.sign())]
        rest = torch.stack([*pull, heat.sum((-2, -1)), state.water / self.tank], dim=-1)
        return torch.cat([coarse, rest, state.pilot / self.size], dim=-1)

    def step(self, state: Forests, action: Tensor) -> Forests:
        device = action.device
        pilot = (state.pilot + MOVES.to(device)[action]).clamp(0, self.size - 1)
        dousing = (action == DOUSE) & (state.water > 0)
        dy, dx = self.offsets(pilot)
        wet = (dy.abs() <= 1) & (dx.abs() <= 1) & dousing[..., None, None]

        flames = state.burning.float().reshape(-1, 1, self.size, self.size)
        heat = F.conv2d(flames, NEIGHBOURS.to(device)[None, None], padding=1).view_as(wet)
        cell = torch.arange(self.size**2, device=device).view(self.size, self.size)
        counter = (state.steps[..., None, None] + 1) * self.size**2 + cell
        luck = state.courses.draw(state.course[..., None, None], counter, 10_000) / 10_000
        fuel = state.fuel - state.burning.int()
        burning = (state.burning | (luck < self.spread * heat)) & (fuel > 0) & ~wet

        cause = torch.where(burning.flatten(-2).any(-1), flappy.ALIVE, 1)
        water = state.water - dousing.int()
        return state.advanced(fuel=fuel, burning=burning, pilot=pilot, water=water, cause=cause)

    def outcome(self, state: Forests) -> flappy.Outcome:
        saved = ((state.fuel > 0) & ~state.burning).sum((-2, -1))
        return flappy.Outcome(saved, state.steps, state.cause, {"water": state.water})
