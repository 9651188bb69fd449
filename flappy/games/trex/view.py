"""The `view` observation: the obstacles ahead of the dino."""

import math

import torch
from torch import Tensor

from flappy.games.state import maybe_any
from flappy.games.trex.settings import HEIGHT, WIDTH, TrexSettings, X, Y
from flappy.games.trex.shapes import DINO_X, GROUND_Y
from flappy.games.view import covered

_LEFT, _BOTTOM = DINO_X + 44, GROUND_Y + 47
_USUAL = 2  # obstacles; any more are seldom in sight


def draw(rules: TrexSettings, boxes: Tensor) -> Tensor:
    """The share of each cell that obstacles cover: [..., SLOTS, BOX] -> [..., rows, columns].

    The picture's bottom left corner is at a standing dino's toes. It doesn't rise with a jump, or
    just after a landing, a high bird would look like a cactus in the past frame.
    """
    picture, others = _covered(rules, boxes[..., :_USUAL, :]), boxes[..., _USUAL:, :]
    right = math.ceil(_LEFT + rules.view_columns * rules.cell_width)
    crowded = ((others[..., WIDTH] > 0) & (others[..., X] < right)).any(-1)
    if not maybe_any(crowded):
        return picture
    return torch.where(crowded[..., None, None], picture + _covered(rules, others), picture)


def _covered(rules: TrexSettings, boxes: Tensor) -> Tensor:
    height, width = float(rules.cell_height), float(rules.cell_width)
    left = (boxes[..., X] - _LEFT) * (1 / width)
    top = (boxes[..., Y] - _BOTTOM) * (1 / height) + rules.view_rows
    across = covered(rules.view_columns, left, left + boxes[..., WIDTH] * (1 / width))
    down = covered(rules.view_rows, top, top + boxes[..., HEIGHT] * (1 / height))
    return (down[..., :, None] * across[..., None, :]).sum(-3)
