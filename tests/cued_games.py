"""A game that rewards good play, with room for one more rule; and a target that can move."""

import textwrap
from pathlib import Path

from own_games import write_game

import flappy as api

# A coin for each step at which the player matches the cue. A miss ends the game.
CUED = """
import os, random, sys
import numpy as np
{top}

@dataclass(frozen=True)
class Purse(flappy.State):
    coins: torch.Tensor

@flappy.register("cued")
@dataclass(frozen=True)
class Cued(flappy.Game):
    causes, actions, observation_shape = ("missed",), ("heads", "tails"), (1,)

    def reset(self, courses, population_size):
        course = torch.arange(len(courses))
        return Purse.start(courses, population_size, coins=courses.draw(course, 0, 9).int())

    def observe(self, state):
        return state.courses.draw(state.course, state.steps + 1, 2)[..., None] * 2.0 - 1

    def step(self, state, action):
        right = action == (self.observe(state)[..., 0] > 0)
        coins = state.coins + right
{rule}
        return state.advanced(coins=coins, cause=(~right).int())

    def outcome(self, state):
        return flappy.Outcome(state.coins, state.steps, state.cause, {{}})

    def solved_when(self, max_steps):
        return None
"""
QUICK = {"population_size": 12, "episodes": 2, "generations": 2, "validation_episodes": 8}
QUICK |= {"test_episodes": 32, "model": {"hidden": []}}


def write_cued(rule="", top="", steps=60):
    code = CUED.format(top=top, rule=textwrap.indent(rule, " " * 8))
    return write_game("cued", code, f"default_max_steps: {steps}\nstep_seconds: 0.1")


def cued(rule="", top="", steps=60, **settings):
    write_cued(rule, top, steps)
    return api.configure("mine", game="cued", **QUICK | settings)


def line_of(text, file="mine/game/cued.py"):
    lines = Path(file).read_text().splitlines()
    return f"{file}:{1 + max(i for i, line in enumerate(lines) if text in line)}"


# One shot at a target. The score is minus the distance from it.
AIM = """
TARGET = {"x": 0.0}

@dataclass(frozen=True)
class Shot(flappy.State):
    score: torch.Tensor

@flappy.register("aim")
@dataclass(frozen=True)
class Aim(flappy.Game):
    causes, actions, action_bounds, observation_shape = (), ("x",), ((-9, 9),), (1,)

    def reset(self, courses, population_size):
        return Shot.start(courses, population_size, score=0.0)

    def observe(self, state):
        return torch.ones_like(state.score)[..., None]

    def step(self, state, action):
        return state.advanced(score=-(action[..., 0] - TARGET["x"]).abs())

    def outcome(self, state):
        return flappy.Outcome(state.score, state.steps, state.cause, {})
"""


def aim(**settings):
    """The config, and the target, which starts at 0."""
    write_game("aim", AIM, "default_max_steps: 1\nstep_seconds: 1")
    config = api.configure("mine", game="aim", **{"generations": 30, "episodes": 1} | settings)
    (target := type(config.game).step.__globals__["TARGET"]).update(x=0.0)
    return config, target
