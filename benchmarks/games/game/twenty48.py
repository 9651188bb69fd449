"""2048 on a small board: slide and merge tiles; a move that changes nothing loses."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

import flappy

STUCK = 1


@dataclass(frozen=True)
class Tiles(flappy.State):
    board: Tensor  # [P, E, size, size]: 0 is empty, and n is the tile 2 ** n
    points: Tensor  # [P, E]


def pack(board: Tensor) -> Tensor:
    """Close the gaps in each row, to the left."""
    return board.gather(-1, torch.argsort((board == 0).int(), dim=-1, stable=True))


def slide_left(board: Tensor) -> tuple[Tensor, Tensor]:
    board = pack(board)
    points = torch.zeros_like(board[..., 0, 0])
    for i in range(board.shape[-1] - 1):
        merged = (board[..., i] > 0) & (board[..., i] == board[..., i + 1])
        board[..., i] += merged
        board[..., i + 1] *= ~merged
        points += (2 ** board[..., i] * merged).sum(-1)
    return pack(board), points


def slides(board: Tensor) -> tuple[Tensor, Tensor]:
    """The board [P, E, 4, size, size] and the points [P, E, 4] after each move."""
    slid, points = slide_left(torch.stack([board.rot90(k, (-2, -1)) for k in range(4)], dim=2))
    return torch.stack([slid[:, :, k].rot90(-k, (-2, -1)) for k in range(4)], dim=2), points


def add_tile(board: Tensor, courses: flappy.Courses, course: Tensor, number: Tensor) -> Tensor:
    empty = board.flatten(-2) == 0
    pick = courses.draw(course, 2 * number, 5040) % empty.sum(-1).clamp(min=1)
    tile = 1 + (courses.draw(course, 2 * number + 1, 10) == 0).long()
    chosen = empty & (empty.cumsum(-1) == pick[..., None] + 1)
    return board + (chosen * tile[..., None]).reshape(board.shape)


@flappy.register("twenty48")
@dataclass(frozen=True)
class Twenty48(flappy.Game[Tiles]):
    size: int
    winning_tile: int

    causes = ("stuck",)
    actions = ("left", "up", "right", "down")

    @property
    def observation_shape(self) -> tuple[int]:
        return (self.size**2 + 8,)

    def reset(self, courses: flappy.Courses, population_size: int) -> Tiles:
        course = torch.arange(len(courses), device=courses.seeds.device)
        board = course.new_zeros(len(courses), self.size, self.size)
        for number in range(2):
            board = add_tile(board, courses, course, torch.full_like(course, number))
        return Tiles.start(courses, population_size, board=board, points=0)

    def observe(self, state: Tiles) -> Tensor:
        boards, points = slides(state.board)
        legal = (boards != state.board.unsqueeze(2)).flatten(-2).any(-1)
        return torch.cat([state.board.flatten(-2) / 8, legal.float(), points.log1p() / 4], dim=-1)

    def step(self, state: Tiles, action: Tensor) -> Tiles:
        boards, points = slides(state.board)
        board = torch.take_along_dim(boards, action[..., None, None, None], dim=2).squeeze(2)
        points = state.points + (points * F.one_hot(action, 4)).sum(-1)
        cause = torch.where((board == state.board).flatten(-2).all(-1), STUCK, flappy.ALIVE)
        cause = torch.where(1 << board.amax(dim=(-2, -1)) >= self.winning_tile, flappy.WON, cause)
        board = add_tile(board, state.courses, state.course, state.steps + 2)
        return state.advanced(board=board, points=points, cause=cause)

    def outcome(self, state: Tiles) -> flappy.Outcome:
        return flappy.Outcome(state.points, state.steps, state.cause, counters={})
