"""Slime Volleyball's picture."""

import math
from collections.abc import Iterator, Sequence

from flappy.games import Box, Circle, Line, Polygon, Scene, Text
from flappy.games.scenes import CLOUD, Shape, ornament
from flappy.games.volley import rules
from flappy.games.volley.rules import Disc

_WIDTH, _HEIGHT = 2 * rules.WALL, 23.0  # the ball rises to about 21
_FLOOR = _HEIGHT - rules.GROUND
_SKY, _SEA, _SAND, _WHITE, _INK = "#9bd7f5", "#5db4dd", "#f0d9a0", "#ffffff", "#232b38"
_POST, _BALL, _SHADOW = "#7a5a3a", "#e8442e", "#d5b877"
_SLIMES = ("#ffb703", "#2f6fde")  # the first player's, and the second's
_MOST_DOTS = 10  # more lives than that are written as a number


def court(ball: Disc, slimes: Sequence[Disc], lives: Sequence[int]) -> Scene:
    """Each disc holds single numbers. The slimes and their lives are the right one's first."""
    x, y, post = *_place(ball), _HEIGHT - rules.FENCE_TOP
    shapes: list[Shape] = [
        *(ornament(left, top, 6.5, 1.75, _WHITE, CLOUD) for left, top in ((6, 6), (33, 4))),
        ornament(0, _FLOOR - 1.2, _WIDTH, 1.2, _SEA),
        Box(0, _FLOOR, _WIDTH, _HEIGHT, _SAND),
        Line(x - 0.35, _FLOOR + 0.4, x + 0.35, _FLOOR + 0.4, _SHADOW, 0.3, ornament=True),
        Box(rules.WALL - rules.FENCE_RADIUS, post, rules.WALL + rules.FENCE_RADIUS, _FLOOR, _POST),
        Circle(rules.WALL, post, rules.FENCE_RADIUS, _POST),
    ]
    for side, slime, left, colour in zip((1, -1), slimes, lives, _SLIMES, strict=True):
        shapes += [*_slime(*_place(slime), side, (x, y), colour), *_lives(left, side, colour)]
    shapes += [
        Circle(x, y, rules.BALL_RADIUS, _BALL),
        Circle(x - 0.15, y - 0.15, 0.14, _WHITE, True),
    ]
    return Scene(_WIDTH, _HEIGHT, shapes, _SKY)


def _place(disc: Disc) -> tuple[float, float]:
    return rules.WALL + float(disc.x), _HEIGHT - float(disc.y)


def _slime(x: float, y: float, side: int, ball: tuple[float, float], colour: str) -> list[Shape]:
    """Half a disc, with an eye that follows the ball."""
    radius, angles = rules.SLIME_RADIUS, [math.pi * n / 12 for n in range(13)]
    dome = [(x + radius * math.cos(angle), y - radius * math.sin(angle)) for angle in angles]
    eye_x, eye_y = x - 0.55 * side, y - 0.8
    gaze = math.atan2(ball[1] - eye_y, ball[0] - eye_x)
    pupil = Circle(eye_x + 0.18 * math.cos(gaze), eye_y + 0.18 * math.sin(gaze), 0.2, _INK, True)
    return [Polygon(dome, colour), Circle(eye_x, eye_y, 0.42, _WHITE, True), pupil]


def _lives(count: int, side: int, colour: str) -> Iterator[Shape]:
    if count > _MOST_DOTS:
        yield Text(rules.WALL + side * 21, 1.5, str(count), colour, 2)
        return
    for life in range(count):
        yield Circle(rules.WALL + side * (22.5 - 1.5 * life), 1.5, 0.55, colour)
