"""A small game into which a test writes lines of its own."""

import textwrap
from pathlib import Path

from conftest import assert_equal, play, random_population
from own_games import write_game

import flappy as api
from flappy.games import Courses

WALK = """
import math
import numpy as np
TABLE = torch.arange(70) % 3
{top}

@dataclass(frozen=True)
class Walkers(flappy.State):
    x: torch.Tensor

@flappy.register("walk")
@dataclass(frozen=True)
class Walk(flappy.Game):
    causes, actions, observation_shape = ("fell",), ("back", "stay", "on"), (2,)

    def reset(self, courses, population_size):
        course = torch.arange(len(courses))
        return Walkers.start(courses, population_size, x=courses.draw(course, course * 0, 9))

    def observe(self, state):
        return torch.stack([state.x / 10, state.steps % 3], -1)

    def step(self, state, action):
        x = state.x + action - 1
{lines}
        return state.advanced(x=x, cause=(x < -40).int())

    def outcome(self, state):
        return flappy.Outcome(state.x, state.steps, state.cause, {{}})
"""


def write_walk(lines, top=""):
    """Write a game with these lines in its `step`, and give it with some players."""
    write_game("walk", WALK.format(top=top, lines=textwrap.indent(lines, " " * 8)))
    settings = api.configure("mine", game="walk")
    return settings.game, random_population(settings.network, 12)


def line_of(text):
    lines = Path("mine/game/walk.py").read_text().splitlines()
    return f"mine/game/walk.py:{1 + max(i for i, line in enumerate(lines) if text in line)} "


def assert_engines_agree(game, players, steps=100):
    fused, tensor = (play(game, players, e, Courses.test(5), steps) for e in ("fused", "tensor"))
    assert_equal(fused, tensor)
    assert len(fused.score.unique()) > 1
