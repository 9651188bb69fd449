"""The `view` observation: the obstacles ahead of the dino."""

from torch import Tensor

from flappy.games.trex.settings import HEIGHT, WIDTH, TrexSettings, X, Y
from flappy.games.trex.shapes import DINO_X
from flappy.games.view import covered

_DINO_WIDTH, _DINO_HEIGHT = 44, 47


def draw(rules: TrexSettings, y: Tensor, obstacles: Tensor) -> Tensor:
    """The share of each cell that obstacles' boxes cover, [P, E, 1, rows, columns].

    The picture's bottom left corner is at the dino's toes.
    """
    height, width = float(rules.cell_height), float(rules.cell_width)
    left = (obstacles[..., X] - (DINO_X + _DINO_WIDTH)) * (1 / width)
    top = (obstacles[..., Y] - (y + _DINO_HEIGHT)[..., None]) * (1 / height) + rules.view_rows
    across = covered(rules.view_columns, left, left + obstacles[..., WIDTH] * (1 / width))
    down = covered(rules.view_rows, top, top + obstacles[..., HEIGHT] * (1 / height))
    return (down.mT @ across).clamp(max=1)[:, :, None]
