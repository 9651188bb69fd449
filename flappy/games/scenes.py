"""What a game looks like. The terminal, the GIF, the window and the page all draw this.

A colour is "#rrggbb". An *ornament* is not part of the game, so the terminal leaves it out.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from torch import Tensor

DEAD = "#f0402f"
# Player 0 has its game's own colour, and the others take these in turn.
FLOCK = ("#ff8fa3", "#7cc4ff", "#b69cff", "#ffab5e", "#5fe0c0", "#f5f1e6", "#ff7bdc")
MOST_PLAYERS = 256  # drawn on one field


@dataclass(frozen=True, eq=False)
class Art:
    """Pixel art, a letter to a pixel: `.` is clear, and `#` takes the colour of its box."""

    pixels: str
    colours: Mapping[str, str] = field(default_factory=dict)
    size: tuple[float, float] = (1, 1)  # as multiples of its box's, about the same centre

    @property
    def rows(self) -> list[str]:
        """All of one length."""
        rows = self.pixels.split()
        return [row.ljust(max(map(len, rows)), ".") for row in rows]


class Photo(NamedTuple):
    """A picture in any colours, which fills its box."""

    pixels: np.ndarray  # [rows, columns, 3] uint8


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    colour: str
    art: Art | Photo | None = None  # in place of a plain box, where there are pixels enough
    turn: float = 0  # degrees clockwise, about its centre
    ornament: bool = False


class Line(NamedTuple):
    """With round ends. However small its width, it is drawn a pixel wide."""

    x1: float
    y1: float
    x2: float
    y2: float
    colour: str
    width: float = 0
    ornament: bool = False


class Circle(NamedTuple):
    x: float
    y: float
    radius: float
    colour: str
    ornament: bool = False


class Polygon(NamedTuple):
    """Filled. Where its outline goes round a place twice, that is a hole."""

    points: Sequence[Sequence[float]]  # x and y of each corner
    colour: str
    ornament: bool = False


class Text(NamedTuple):
    """One line, with its middle at x and y."""

    x: float
    y: float
    text: str
    colour: str
    size: float | None = None  # the font's; by default, a twentieth of the scene's height
    ornament: bool = False


Shape = Box | Line | Circle | Polygon | Text


class Scene(NamedTuple):
    """Shapes on a field, later ones in front. y points down."""

    width: float
    height: float
    boxes: Sequence[Shape]  # and shapes of any other kind
    background: str = "#14181f"


def players(steps: Tensor, dead: Tensor, time: int, own: str) -> Iterator[tuple[int, str]]:
    """Who to draw on a shared field, back to front, and in which colour.

    Players that died before this step are not drawn.
    """
    shown = (steps[:, 0] == time).nonzero()[:MOST_PLAYERS, 0]
    for player, died in zip(shown.tolist()[::-1], dead[shown, 0].tolist()[::-1], strict=True):
        yield player, DEAD if died else FLOCK[(player - 1) % len(FLOCK)] if player else own


def ornament(
    left: float, top: float, width: float, height: float, colour: str, art: Art | None = None
) -> Box:
    return Box(left, top, left + width, top + height, colour, art, ornament=True)


CLOUD = Art("""
    ..........#####...........
    ........#########.........
    .......###########.####...
    ...###.#################..
    ..#######################.
    ##########################
    .########################.
""")
