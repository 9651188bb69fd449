"""The `view` observation: the obstacles ahead of the dino."""

from torch import Tensor

from flappy.games.trex.settings import HEIGHT, WIDTH, TrexSettings, X, Y
from flappy.games.trex.shapes import DINO_X, GROUND_Y
from flappy.games.view import covered

_DINO_WIDTH, _DINO_HEIGHT = 44, 47


def draw(rules: TrexSettings, obstacles: Tensor) -> Tensor:
    """The share of each cell that obstacles' boxes cover, [P, E, 1, rows, columns].

    The picture's bottom left corner is at a standing dino's toes. It doesn't rise with a jump, or
    just after a landing, a high bird would look like a cactus in the past frame.
    """
    height, width = float(rules.cell_height), float(rules.cell_width)
    left = (obstacles[..., X] - (DINO_X + _DINO_WIDTH)) * (1 / width)
    top = (obstacles[..., Y] - (GROUND_Y + _DINO_HEIGHT)) * (1 / height) + rules.view_rows
    across = covered(rules.view_columns, left, left + obstacles[..., WIDTH] * (1 / width))
    down = covered(rules.view_rows, top, top + obstacles[..., HEIGHT] * (1 / height))
    return (down.mT @ across).clamp(max=1)[:, :, None]
