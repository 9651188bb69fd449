"""How much of each pixel a line, circle, polygon or text covers."""

import functools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from flappy.games.scenes import Circle, Line, Polygon, Text

LEVELS = 4  # a covered pixel has so many, and one at an edge fewer
_FINE = 4  # a polygon is drawn so many times as large, and then shrunk
_FURTHEST = 1e6  # pixels from the picture, for Pillow


class Mask(NamedTuple):
    left: int
    top: int
    levels: np.ndarray  # [rows, columns], from 0 to LEVELS


@functools.lru_cache(maxsize=512)
def mask(shape: Line | Circle | Polygon | Text, scale: float, size: tuple[int, int]) -> Mask | None:
    """The part that is inside a picture of this width and height; None if there is none."""
    if isinstance(shape, Text):
        return _text_mask(shape, scale, size)
    points, radius = _outline(shape, scale)
    if not len(points):
        return None
    left, top = np.floor(points.min(0) - radius).clip(0, size).astype(int).tolist()
    right, bottom = np.ceil(points.max(0) + radius).clip(0, size).astype(int).tolist()
    if right <= left or bottom <= top:
        return None
    if isinstance(shape, Polygon):
        image = Image.new("L", ((right - left) * _FINE, (bottom - top) * _FINE))
        # To Pillow, a whole number is the middle of a pixel.
        fine = ((points - (left, top)) * _FINE - 0.5).clip(-_FURTHEST, _FURTHEST).round().tolist()
        ImageDraw.Draw(image).polygon([*map(tuple, fine), tuple(fine[0])], 255)
        return _rounded(np.asarray(image.reduce(_FINE)) / 255, left, top)

    # A circle is a line of no length. A pixel is covered as far as it is within reach of the line.
    start, (across, down) = points[0], points[-1] - points[0]
    x = np.arange(left, right) + 0.5 - start[0]
    y = np.arange(top, bottom)[:, None] + 0.5 - start[1]
    along = ((x * across + y * down) / (across**2 + down**2 or 1)).clip(0, 1)
    distance = np.sqrt((x - along * across) ** 2 + (y - along * down) ** 2)
    return _rounded((radius + 0.5 - distance).clip(0, 1), left, top)


def _outline(shape: Line | Circle | Polygon, scale: float) -> tuple[np.ndarray, float]:
    """In pixels: its points [N, 2], and how far it reaches around them."""
    match shape:
        case Line(x1, y1, x2, y2, width=width):
            points, radius = np.array([(x1, y1), (x2, y2)]), max(width * scale / 2, 0.5)
        case Circle(x, y, radius):
            points, radius = np.array([(x, y)]), max(radius * scale, 0.75)
        case Polygon():
            points, radius = np.array(shape.points), 0
    return points * scale, radius


def _text_mask(text: Text, scale: float, size: tuple[int, int]) -> Mask | None:
    font = _font(min(max(1, round((text.size or 0) * scale)), 2 * max(size)))
    x, y = round(text.x * scale), round(text.y * scale)
    box = font.getbbox(text.text, anchor="mm")
    left, top = max(math.floor(x + box[0]), 0), max(math.floor(y + box[1]), 0)
    right, bottom = min(math.ceil(x + box[2]), size[0]), min(math.ceil(y + box[3]), size[1])
    if right <= left or bottom <= top:
        return None
    image = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(image).text((x - left, y - top), text.text, 255, font, anchor="mm")
    return _rounded(np.asarray(image) / 255, left, top)


@functools.lru_cache(maxsize=32)
def _font(size: int) -> ImageFont.FreeTypeFont:
    import matplotlib  # slow to import. Its font has far more letters than Pillow's own.

    file = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans-Bold.ttf")
    return ImageFont.truetype(file, size)


def _rounded(shares: np.ndarray, left: int, top: int) -> Mask:
    return Mask(left, top, (shares * LEVELS + 0.5).astype(np.uint8))
