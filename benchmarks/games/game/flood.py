"""A light cycle that lasts as long as it can. It sees how much room there is behind each move."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

import flappy

HEADINGS = torch.tensor([[0, 1], [1, 0], [0, -1], [-1, 0]])  # row, column; clockwise
TURNS = torch.tensor([-1, 0, 1])


@dataclass(frozen=True)
class Cycles(flappy.State):
    free: Tensor  # [P, E, size, size], bool
    head: Tensor  # [P, E, 2]: row, column
    heading: Tensor


def spread(cells: Tensor) -> Tensor:
    """These cells [..., size, size], and their four neighbours."""
    wide = F.pad(cells, (1, 1, 1, 1))
    up, down = wide[..., :-2, 1:-1], wide[..., 2:, 1:-1]
    left, right = wide[..., 1:-1, :-2], wide[..., 1:-1, 2:]
    return cells | up | down | left | right


@flappy.register("flood")
@dataclass(frozen=True)
class Flood(flappy.Game[Cycles]):
    size: int
    rocks: int  # of a hundred cells

    causes = ("crashed",)
    actions = ("left", "straight", "right")
    observation_shape = (6,)

    def cell(self, place: Tensor) -> Tensor:
        """A board [..., size, size] with only `place` [..., 2] set, or nothing if it is outside."""
        line = torch.arange(self.size, device=place.device)
        return (line[:, None] == place[..., 0, None, None]) & (line == place[..., 1, None, None])

    def reset(self, courses: flappy.Courses, population_size: int) -> Cycles:
        device = courses.seeds.device
        course = torch.arange(len(courses), device=device)[:, None, None]
        counter = torch.arange(self.size**2, device=device).view(self.size, self.size)
        head = torch.full((len(courses), 2), self.size // 2, device=device)
        free = (courses.draw(course, counter, 100) >= self.rocks) & ~self.cell(head)
        return Cycles.start(courses, population_size, free=free, head=head, heading=0)

    def observe(self, state: Cycles) -> Tensor:
        """For each move, its room as a share of the largest, and the free cells next to it."""
        device = state.head.device
        headings = (state.heading[..., None] + TURNS.to(device)) % 4
        free = state.free.unsqueeze(-3)
        entered = self.cell(state.head.unsqueeze(-2) + HEADINGS.to(device)[headings]) & free

        reached = frontier = entered  # [P, E, 3, size, size]
        while frontier.any():
            frontier = spread(frontier) & free & ~reached
            reached = reached | frontier

        room = reached.sum((-2, -1))
        exits = (spread(entered) & free).sum((-2, -1))
        return torch.cat([room / room.amax(-1, keepdim=True).clamp(min=1), exits / 4], dim=-1)

    def step(self, state: Cycles, action: Tensor) -> Cycles:
        heading = (state.heading + action.int() - 1) % 4
        head = state.head + HEADINGS.to(action.device)[heading]
        entered = self.cell(head)
        cause = torch.where((entered & state.free).flatten(-2).any(-1), flappy.ALIVE, 1)
        return state.advanced(free=state.free & ~entered, head=head, heading=heading, cause=cause)

    def outcome(self, state: Cycles) -> flappy.Outcome:
        return flappy.Outcome(state.steps, state.steps, state.cause, counters={})
