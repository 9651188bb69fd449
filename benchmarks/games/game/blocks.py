"""Falling blocks: steer tetrominoes into a well, and clear its full rows."""

from dataclasses import dataclass

import torch
from torch import Tensor

import flappy

TOPPED_OUT = 1
LEFT, RIGHT, TURN, DROP = 1, 2, 3, 4
# The (row, column) of each piece's four cells, about the cell that it turns on: [7, 4, 2].
PIECES = torch.tensor(
    [
        [[0, -1], [0, 0], [0, 1], [0, 2]],
        [[0, 0], [0, 1], [1, 0], [1, 1]],
        [[0, -1], [0, 0], [0, 1], [1, 0]],
        [[0, 0], [0, 1], [1, -1], [1, 0]],
        [[0, -1], [0, 0], [1, 0], [1, 1]],
        [[0, -1], [0, 0], [0, 1], [1, 1]],
        [[0, -1], [0, 0], [0, 1], [1, -1]],
    ]
)


@dataclass(frozen=True)
class Wells(flappy.State):
    board: Tensor  # [P, E, rows, columns], bool
    shape: Tensor  # [P, E, 4, 2]: the falling piece, as it is turned now
    at: Tensor  # [P, E, 2]: its row and column
    pieces: Tensor
    lines: Tensor


@flappy.register("blocks")
@dataclass(frozen=True)
class Blocks(flappy.Game[Wells]):
    rows: int
    columns: int

    causes = ("topped_out",)
    actions = ("wait", "left", "right", "turn", "drop")

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return (2 * self.columns + 10,)

    def reset(self, courses: flappy.Courses, population_size: int) -> Wells:
        count, device = len(courses), courses.seeds.device
        board = torch.zeros(count, self.rows, self.columns, dtype=torch.bool, device=device)
        shape = PIECES.to(device)[courses.draw(torch.arange(count, device=device), 0, 7)]
        at = torch.tensor([2, self.columns // 2], device=device).expand(count, 2)
        return Wells.start(
            courses, population_size, board=board, shape=shape, at=at, pieces=0, lines=0
        )

    def index(self, cells: Tensor) -> Tensor:
        """Where cells [..., 2] are in the flattened board."""
        row, column = cells.unbind(-1)
        return row.clamp(0, self.rows - 1) * self.columns + column.clamp(0, self.columns - 1)

    def fits(self, board: Tensor, shape: Tensor, at: Tensor) -> Tensor:
        cells = shape + at.unsqueeze(-2)
        row, column = cells.unbind(-1)
        inside = (row >= 0) & (row < self.rows) & (column >= 0) & (column < self.columns)
        taken = board.flatten(-2).gather(-1, self.index(cells))
        return (inside & ~taken).all(-1)

    def observe(self, state: Wells) -> Tensor:
        covered = state.board.cumsum(-2) > 0
        heights, holes = covered.sum(-2), (covered & ~state.board).sum(-2)
        parts = [heights / self.rows, holes / 4, state.shape.flatten(-2) / 2, state.at / 10 - 0.5]
        return torch.cat(parts, dim=-1)

    def step(self, state: Wells, action: Tensor) -> Wells:
        board, device = state.board, action.device
        turned = torch.stack([state.shape[..., 1], -state.shape[..., 0]], dim=-1)
        shape = torch.where((action == TURN)[..., None, None], turned, state.shape)
        at = state.at.clone()
        at[..., 1] += (action == RIGHT).long() - (action == LEFT).long()
        allowed = self.fits(board, shape, at)
        shape = torch.where(allowed[..., None, None], shape, state.shape)
        at = torch.where(allowed[..., None], at, state.at)

        down = torch.tensor([1, 0], device=device)
        dropping = (action == DROP) & self.fits(board, shape, at + down)
        while dropping.any():
            at = at + down * dropping[..., None]
            dropping = dropping & self.fits(board, shape, at + down)
        landed = ~self.fits(board, shape, at + down)

        locked = board.flatten(-2).scatter(-1, self.index(shape + at.unsqueeze(-2)), True)
        board = torch.where(landed[..., None, None], locked.view_as(board), board)
        full = board.all(-1)
        order = (~full).int().argsort(dim=-1, stable=True)  # the full rows go to the top, empty
        board = (board & ~full[..., None]).gather(-2, order[..., None].expand_as(board))

        pieces = state.pieces + landed
        fresh = PIECES.to(device)[state.courses.draw(state.course, pieces, 7)]
        shape = torch.where(landed[..., None, None], fresh, shape)
        top = torch.tensor([2, self.columns // 2], device=device)
        at = torch.where(landed[..., None], top, at + down)
        cause = torch.where(self.fits(board, shape, at), flappy.ALIVE, TOPPED_OUT)
        lines = state.lines + full.sum(-1, dtype=torch.int32)
        return state.advanced(
            board=board, shape=shape, at=at, pieces=pieces, lines=lines, cause=cause
        )

    def outcome(self, state: Wells) -> flappy.Outcome:
        score = state.pieces + 10 * state.lines
        return flappy.Outcome(score, state.steps, state.cause, {"lines": state.lines})
