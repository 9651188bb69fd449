"""What a person sees of a game: a picture, and the state in the rules' own lengths."""

import functools
import math
from collections.abc import Callable

import torch

from flappy.games import ALIVE, Courses
from flappy.games.bird.pipes import pipes_at, uncleared
from flappy.games.bird.rules import BirdRules, BirdState
from flappy.games.scenes import CLOUD, Art, Box, Scene, ornament, players

_SKY, _GREEN, _YELLOW = "#8fd6ee", "#3fa535", "#ffd21f"
_INK = {"k": "#2b2433", "w": "#ffffff", "o": "#ff7a2f", "l": "#8fdc6a", "d": "#2c7d2e"}
_HEAD = """
    .....k..k
    .....kkkkkk
    ...kk######kk
    ..k######wwwwk
"""
_BELLY = """
    ..k##wwwwww#k
    ...kkwwwwwkk
    .....kkkkk
"""
_WING_UP = """
    kkkk#####wwkwk
    kwwwk####wwkwkk
    kwwwwk####wwkook
    .kkkk######koook
    .k##########kkk
"""
_WING_DOWN = """
    .k#######wwkwk
    .k#######wwkwkk
    kkkkkk####wwkook
    kwwwwk#####koook
    kwwkk#######kkk
"""
_GLIDING, _FLAPPING = (
    Art(_HEAD + wing + _BELLY, _INK, (1.45, 1.15)) for wing in (_WING_UP, _WING_DOWN)
)
_PIPE = Art("kllllll#############dddddk", _INK)
_RIM = Art("k" * 28 + " kllllll###############dddddk" * 6 + " " + "k" * 28, _INK)


def scene(rules: BirdRules, state: BirdState) -> Scene:
    u, width, height = rules.units, float(rules.width), float(rules.height)
    pipes = pipes_at(u, state.time)
    first = max(0, pipes.score - (pipes.x + u.pipe_width - u.ceiling) // u.spacing)
    numbers = range(first, pipes.score + u.width // u.spacing + 2)
    gap_tops = _gap_tops(rules.gap_top, state.courses, int(state.course[0, 0]), numbers)

    boxes, across = [*_scenery(width, height)], float(rules.pipe_width)
    for number, gap_top in zip(numbers, gap_tops, strict=True):
        left = (pipes.x + (number - pipes.score) * u.spacing - u.ceiling) / u.unit
        top, bottom = (gap_top - u.ceiling) / u.unit, (gap_top + u.gap - u.ceiling) / u.unit
        boxes.append(Box(left, top - height, left + across, top, _GREEN, _PIPE))
        boxes.append(Box(left, bottom, left + across, bottom + height, _GREEN, _PIPE))
        for y in (top - 0.3 * across, bottom):
            boxes.append(
                ornament(left - across / 26, y, across * 28 / 26, 0.3 * across, _GREEN, _RIM)
            )

    x = (u.bird_x - u.ceiling) / u.unit + float(rules.bird_front + rules.bird_back) / 2
    radius = max(float(rules.bird_bottom - rules.bird_top), 1) / 2
    ys, speeds = state.y[:, 0].tolist(), state.speed[:, 0].tolist()
    for player, colour in players(state.steps, state.cause != ALIVE, state.time, _YELLOW):
        y = min(max((ys[player] + rules.grid.bird_middle - u.ceiling) / u.unit, 0), height)
        art = _FLAPPING if speeds[player] < 0 else _GLIDING
        tilt = 15 * min(round(speeds[player] / -u.flap_speed), 3)
        boxes.append(Box(x - radius, y - radius, x + radius, y + radius, colour, art, tilt))
    return Scene(width, height, boxes, _SKY)


@functools.lru_cache(maxsize=4)  # the same pipes stay in view for many frames
def _gap_tops(gap_top: Callable, courses: Courses, course: int, pipes: range) -> list[int]:
    return gap_top(courses, torch.tensor([course]), torch.tensor(pipes)).tolist()


@functools.lru_cache(maxsize=4)
def _scenery(width: float, height: float) -> list[Box]:
    """Draw the sky and the hills. They stand still, which keeps GIFs small."""
    bands = [("#a2ddf0", 0.4), ("#b6e5f1", 0.58), ("#cdeef0", 0.72)]
    boxes = [ornament(0, top * height, width, height, colour) for colour, top in bands]
    size = min(width, 1.6 * height)
    for x, y, share in [(0.05, 0.14, 0.17), (0.42, 0.3, 0.12), (0.72, 0.08, 0.2)]:
        cloud = (x * width, y * height, share * size, share * size * 7 / 26)
        boxes.append(ornament(*cloud, "#f4fbff", CLOUD))
    for colour, rise, phase in [("#a5d9c4", 0.24, 0.0), ("#7cc596", 0.13, 2.0)]:
        waves = [math.sin(i / 9 + phase) + 0.5 * math.sin(i / 4.1 + 2 * phase) for i in range(96)]
        rows = ("".join("#" if row >= 5 - 3.3 * w else "." for w in waves) for row in range(16))
        hills = Art(" ".join(rows))
        boxes.append(ornament(0, (1 - rise) * height, width, 1.02 * rise * height, colour, hills))
    return boxes


def describe(rules: BirdRules, state: BirdState) -> dict[str, float]:
    """The bird, and the first pipe that it has yet to leave."""
    u = rules.units
    pipes = pipes_at(u, state.time)
    offset = uncleared(u, pipes)
    gap_top = int(state.gap_tops[0, 0, rules.window.index(offset)])
    lengths = {
        "y": int(state.y[0, 0]),
        "speed": int(state.speed[0, 0]),
        "pipe x": pipes.x + offset * u.spacing,
        "gap top": gap_top,
        "gap bottom": gap_top + u.gap,
    }
    return {name: length / u.unit for name, length in lengths.items()}
