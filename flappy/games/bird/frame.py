"""The `frame` observation: the field scaled onto a grid of cells."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from flappy.games.bird.pipes import Pipes
from flappy.games.bird.settings import BirdSettings, Units

BIRD, PIPE = 1.0, 0.5


class Grid(NamedTuple):
    """Rows and columns count from 0. Edges round to the nearest cell boundary."""

    rows: int
    columns: int
    pipe_columns: int
    gap_rows: int
    bird_column: int
    bird_middle: int  # in units below y

    @staticmethod
    def of(rules: BirdSettings) -> "Grid":
        u, rows, columns = rules.units, rules.frame_rows, rules.frame_columns
        middle_x = int((rules.bird_x + (rules.bird_front + rules.bird_back) / 2) * u.unit)
        return Grid(
            rows,
            columns,
            pipe_columns=max(1, _nearest_boundary(u.pipe_width, u.width, columns)),
            gap_rows=max(1, _nearest_boundary(u.gap, u.height, rows)),
            bird_column=min(max(0, (middle_x - u.ceiling) * columns // u.width), columns - 1),
            bird_middle=int((rules.bird_top + rules.bird_bottom) / 2 * u.unit),
        )


def _cell(length: Any, field: int, cells: int, more: int = 0) -> Any:
    """`(length * cells + more) // field`, in lowest terms, which often spares the product."""
    common = math.gcd(cells, field)
    return (length * (cells // common) + more // common) // (field // common)


def _nearest_boundary(length: Any, field: int, cells: int) -> Any:
    return _cell(length, field, cells, more=field // 2)


def left_column(u: Units, grid: Grid, x: Any) -> Any:
    return _nearest_boundary(x - u.ceiling, u.width, grid.columns)


def gap_row(u: Units, grid: Grid, gap_top: Tensor) -> Tensor:
    return _nearest_boundary(gap_top.long() - u.ceiling, u.height, grid.rows)


def bird_row(u: Units, grid: Grid, y: Tensor) -> Tensor:
    row = _cell(y.long() + (grid.bird_middle - u.ceiling), u.height, grid.rows)
    return row.clamp_(0, grid.rows - 1)


def reach(u: Units, grid: Grid) -> tuple[int, int]:
    """The most pipes that can be in the frame behind the next pipe, and ahead of it."""
    behind = ahead = 0
    while left_column(u, grid, u.score_x - behind * u.spacing) + grid.pipe_columns > 0:
        behind += 1
    while left_column(u, grid, u.score_x + 1 + (ahead + 1) * u.spacing) < grid.columns:
        ahead += 1
    return behind, ahead


def left_columns(u: Units, grid: Grid, pipes: Pipes, offsets: range) -> list[int]:
    """The left column of each of these pipes. One that would come before pipe 0 is out of sight."""
    lefts = [(left_column(u, grid, pipes.x + k * u.spacing), pipes.score < -k) for k in offsets]
    return [left + missing * (grid.columns - left) for left, missing in lefts]


def draw(grid: Grid, bird: Tensor, lefts: Sequence[int], gaps: Tensor) -> Tensor:
    """Draw frames [..., rows, columns] from the bird's row [...] and N pipes' gap rows [..., N]."""
    rows, columns = (torch.arange(size, device=bird.device) for size in grid[:2])
    below_gap = rows[:, None] - gaps[..., None, :]
    walls = (below_gap < 0) | (below_gap >= grid.gap_rows)  # [..., rows, N]
    across = torch.stack(
        [(columns >= left) & (columns < left + grid.pipe_columns) for left in lefts]
    )
    frame = (walls.float() @ (across * PIPE)).clamp_(max=PIPE)
    column = frame[..., grid.bird_column]
    column.masked_fill_((rows == bird[..., None]) & (column == 0), BIRD)
    return frame
