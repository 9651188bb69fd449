"""What the control tasks share: random starts, angles, and lines for their scenes."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from flappy.games import Box, Courses

_STARTS = 2**24  # as many as a float32 can tell apart
GREY, BLUE, ORANGE = "#8b95a5", "#7cc4ff", "#ffab5e"

Point = tuple[float, float]


def uniform(courses: Courses, draw: int, low: float, high: float) -> Tensor:
    """Each course's draw of this number, as a float [E] from `low` to `high`."""
    course = torch.arange(len(courses), device=courses.seeds.device)
    drawn = courses.draw(course, torch.full_like(course, draw), _STARTS)
    return low + (high - low) / _STARTS * drawn


def wrapped(angle: Tensor) -> Tensor:
    """The same angle, from −π to π."""
    return angle - math.tau * (angle * (1 / math.tau)).round()


def dot(point: Point, size: float, colour: str) -> Box:
    x, y = point
    return Box(x - size / 2, y - size / 2, x + size / 2, y + size / 2, colour)


def line(start: Point, end: Point, width: float, colour: str) -> Iterator[Box]:
    """A scene has only boxes, so a line is a row of small ones."""
    (x, y), (u, v), count = start, end, max(1, round(4 * math.dist(start, end) / width))
    for i in range(count + 1):
        yield dot((x + (u - x) * i / count, y + (v - y) * i / count), width, colour)
