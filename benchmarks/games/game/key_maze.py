"""Maze: fetch the key, keep out of the pit, and leave by the door."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

import flappy

FELL = 1
LAYOUT = (
    "#########",
    "#...#...#",
    "#.#...#.#",
    "#.#.#...#",
    "#...O.#.#",
    "#.#.....#",
    "#########",
)
WALLS = torch.tensor([[cell == "#" for cell in row] for row in LAYOUT])
PITS = torch.tensor([[cell == "O" for cell in row] for row in LAYOUT])
FLOOR = (~WALLS & ~PITS).nonzero()  # [cells, 2]: row, column
MOVES = torch.tensor([[-1, 0], [0, 1], [1, 0], [0, -1]])
DOOR = (5, 7)  # the last cell of FLOOR


@dataclass(frozen=True)
class Walkers(flappy.State):
    position: Tensor  # [P, E, 2]
    key: Tensor  # [P, E, 2]
    has_key: Tensor  # [P, E]


@flappy.register("key_maze")
@dataclass(frozen=True)
class Maze(flappy.Game[Walkers]):
    key_points: int
    door_points: int

    causes = ("fell",)
    actions = ("up", "right", "down", "left")
    observation_shape = (11,)

    def reset(self, courses: flappy.Courses, population_size: int) -> Walkers:
        course = torch.arange(len(courses), device=courses.seeds.device)
        floor, cells = FLOOR.to(course.device), len(FLOOR) - 1
        start = courses.draw(course, torch.zeros_like(course), cells)
        key = (start + 1 + courses.draw(course, torch.ones_like(course), cells - 1)) % cells
        has_key = torch.zeros_like(course, dtype=torch.bool)
        return Walkers.start(
            courses, population_size, position=floor[start], key=floor[key], has_key=has_key
        )

    def observe(self, state: Walkers) -> Tensor:
        device = state.position.device
        around = state.position.unsqueeze(-2) + MOVES.to(device)
        blocked = (WALLS | PITS).to(device)[around[..., 0], around[..., 1]]
        target = torch.where(state.has_key[..., None], state.key.new_tensor(DOOR), state.key)
        way = target - state.position
        phase = F.one_hot(state.has_key.long(), 2)
        distance = way.abs().sum(-1, keepdim=True) / 10
        return torch.cat([blocked.float(), way / 6, way.sign(), phase, distance], -1).float()

    def step(self, state: Walkers, action: Tensor) -> Walkers:
        device = action.device
        wanted = state.position + MOVES.to(device)[action]
        blocked = WALLS.to(device)[wanted[..., 0], wanted[..., 1]]
        position = torch.where(blocked.unsqueeze(-1), state.position, wanted)
        row, column = position.unbind(-1)
        has_key = state.has_key | (position == state.key).all(dim=-1)

        cause = torch.full_like(state.cause, flappy.ALIVE)
        cause[PITS.to(device)[row, column]] = FELL
        cause[has_key & (row == DOOR[0]) & (column == DOOR[1])] = flappy.WON
        return state.advanced(position=position, has_key=has_key, cause=cause)

    def outcome(self, state: Walkers) -> flappy.Outcome:
        score = self.key_points * state.has_key + self.door_points * (state.cause == flappy.WON)
        return flappy.Outcome(score, state.steps, state.cause, counters={})

    def solved_when(self, max_steps: int) -> flappy.Goal:
        return flappy.Goal(win=True)
