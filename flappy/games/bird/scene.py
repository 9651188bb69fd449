"""What a person sees of a game: a picture, and the state in the rules' own lengths."""

import torch

from flappy.games.base import ALIVE, Box, Scene
from flappy.games.bird.pipes import pipes_at, uncleared
from flappy.games.bird.rules import BirdRules, BirdState

PIPE_COLOUR, BIRD_COLOUR, DEAD_COLOUR = "#3fa535", "#ffd21f", "#f0402f"


def scene(rules: BirdRules, state: BirdState) -> Scene:
    u = rules.units
    pipes = pipes_at(u, state.time)
    first = max(0, pipes.score - (pipes.x + u.pipe_width - u.ceiling) // u.spacing)
    numbers = torch.arange(first, pipes.score + u.width // u.spacing + 2)
    gap_tops = rules.gap_top(state.courses, state.course[0, :1], numbers)
    width, height = float(rules.width), float(rules.height)

    boxes = []
    for number, gap_top in zip(numbers.tolist(), gap_tops.tolist(), strict=True):
        left = (pipes.x + (number - pipes.score) * u.spacing - u.ceiling) / u.unit
        right, top = left + float(rules.pipe_width), (gap_top - u.ceiling) / u.unit
        boxes.append(Box(left, 0, right, top, PIPE_COLOUR))
        boxes.append(Box(left, top + float(rules.gap), right, height, PIPE_COLOUR))

    x = (u.bird_x - u.ceiling) / u.unit + float(rules.bird_front + rules.bird_back) / 2
    y = (int(state.y[0, 0]) + rules.grid.bird_middle - u.ceiling) / u.unit
    y = min(max(y, 0), height)
    radius = max(float(rules.bird_bottom - rules.bird_top), 1) / 2
    colour = BIRD_COLOUR if state.cause[0, 0] == ALIVE else DEAD_COLOUR
    boxes.append(Box(x - radius, y - radius, x + radius, y + radius, colour))
    return Scene(width, height, boxes)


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
