"""The `view` observation: the obstacles ahead of the dino."""

import math

import torch
from torch import Tensor

from flappy.games.state import maybe_any
from flappy.games.trex.settings import HEIGHT, WIDTH, TrexSettings, X, Y
from flappy.games.trex.shapes import DINO_X, GROUND_Y
from flappy.games.view import covered

_LEFT, _BOTTOM = DINO_X + 44, GROUND_Y + 47


def draw(rules: TrexSettings, boxes: Tensor) -> Tensor:
    """The share of each cell that obstacles cover: [P, E, SLOTS, BOX] -> [P, E, rows, columns].

    The picture's bottom left corner is at a standing dino's toes. It doesn't rise with a jump, or
    just after a landing, a high bird would look like a cactus in the past frame.
    """
    shape = (*boxes.shape[:2], rules.view_rows, rules.view_columns)
    picture = torch.zeros(shape, device=boxes.device)
    right = math.ceil(_LEFT + rules.view_columns * rules.cell_width)
    for box in boxes.unbind(2):
        in_sight = box[..., X].clamp(min=_LEFT) < (box[..., X] + box[..., WIDTH]).clamp(max=right)
        if maybe_any(in_sight):
            picture = torch.where(
                in_sight[..., None, None], picture + _covered(rules, box), picture
            )
    return picture


def _covered(rules: TrexSettings, box: Tensor) -> Tensor:
    height, width = float(rules.cell_height), float(rules.cell_width)
    left = (box[..., X] - _LEFT) * (1 / width)
    top = (box[..., Y] - _BOTTOM) * (1 / height) + rules.view_rows
    across = covered(rules.view_columns, left, left + box[..., WIDTH] * (1 / width))
    down = covered(rules.view_rows, top, top + box[..., HEIGHT] * (1 / height))
    return down[..., :, None] * across[..., None, :]
