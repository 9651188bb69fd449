"""The `view` observation: what is solid around the bird and ahead of it."""

from typing import NamedTuple

import torch
from torch import Tensor

from flappy.games.bird.pipes import Pipes
from flappy.games.bird.settings import BirdSettings
from flappy.games.view import covered


class Camera(NamedTuple):
    """In units. The bird is in the middle row, and its back is at the left edge."""

    cell_height: float
    cell_width: float
    left: float
    top: float  # from the bird's y

    @staticmethod
    def of(rules: BirdSettings) -> "Camera":
        unit = rules.units.unit
        height = float((rules.cell_height or 2 * rules.gap / rules.view_rows) * unit)
        width = float((rules.cell_width or rules.pipe_spacing / rules.view_columns) * unit)
        back = rules.bird_x + min(rules.bird_back, rules.bird_front)
        middle = float((rules.bird_top + rules.bird_bottom) / 2 * unit)
        return Camera(height, width, float(back * unit), middle - height * rules.view_rows / 2)


def pipes_ahead(rules: BirdSettings, camera: Camera) -> int:
    """The most pipes that can be in the picture beyond the next one."""
    right = camera.left + rules.view_columns * camera.cell_width
    return max(0, int((right - rules.units.score_x - 1) // rules.units.spacing))


def draw(
    rules: BirdSettings, camera: Camera, y: Tensor, pipes: Pipes, gap_tops: dict[int, Tensor]
) -> Tensor:
    """The solid share of each cell, [P, E, 1, rows, columns]. `gap_tops` is by a pipe's offset."""
    u = rules.units

    def rows_within(top: Tensor | int, bottom: Tensor | int) -> Tensor:
        ends = ((edge - y - camera.top) * (1 / camera.cell_height) for edge in (top, bottom))
        return covered(rules.view_rows, *ends)

    def columns_within(offset: int) -> Tensor:
        left = torch.full((), pipes.x + offset * u.spacing, device=y.device) - camera.left
        ends = (edge * (1 / camera.cell_width) for edge in (left, left + u.pipe_width))
        return covered(rules.view_columns, *ends) * (pipes.score + offset >= 0)

    if u.score_x + u.pipe_width <= camera.left:  # a pipe that has scored is out of sight
        gap_tops = {offset: top for offset, top in gap_tops.items() if offset >= 0}
    field = rows_within(u.ceiling, u.height)
    walls = [(field - rows_within(top, top + u.gap)).clamp(min=0) for top in gap_tops.values()]
    solid = torch.stack(walls, dim=-1) @ torch.stack([columns_within(k) for k in gap_tops])
    return (solid + (1 - field)[..., None]).clamp(max=1)[:, :, None]
