"""What the control tasks share: random starts, angles, and the parts of their scenes."""

import math

import torch
from torch import Tensor

from flappy.games import Circle, Courses, Line
from flappy.games.scenes import Shape

_STARTS = 2**24  # as many as a float32 can tell apart
DARK, SLATE, GREY, BLUE, ORANGE = "#14181f", "#3a4352", "#8b95a5", "#7cc4ff", "#ffab5e"

Point = tuple[float, float]


def uniform(courses: Courses, draw: int, low: float, high: float) -> Tensor:
    """Each course's draw of this number, as a float [E] from `low` to `high`."""
    course = torch.arange(len(courses), device=courses.seeds.device)
    drawn = courses.draw(course, torch.full_like(course, draw), _STARTS)
    return low + (high - low) / _STARTS * drawn


def wrapped(angle: Tensor) -> Tensor:
    """The same angle, from −π to π."""
    return angle - math.tau * (angle * (1 / math.tau)).round()


def rod(start: Point, end: Point, width: float, colour: str) -> list[Shape]:
    """A bar that turns about a pin at its start."""
    return [Line(*start, *end, colour, width), Circle(*start, 0.28 * width, DARK, ornament=True)]
