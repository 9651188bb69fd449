"""When a game counts as solved."""

import math
from dataclasses import dataclass
from typing import Any

import torch

from flappy.games.courses import Courses
from flappy.games.state import ALIVE, WON
from flappy.plugins.endless import LoopGuard
from flappy.plugins.lines import naming_bad_indices

_COURSES, _MOST_STEPS = 256, 10_000
_MOST_NUMBERS, _FEWEST_COURSES = 2**17, 8  # in all the states; a large game plays fewer courses


@dataclass(frozen=True)
class Goal:
    """What a champion must do on the validation courses. Each part that is given must hold."""

    score: float = -math.inf  # the mean score is at least this
    survive: bool = False  # no episode ends in a death
    win: bool = False  # every episode ends as WON


@naming_bad_indices()
def outdo_mindless_players(game: Any, max_steps: int) -> Goal | None:
    """The goal of a game that states none: to do what no mindless player can.

    One such player holds each action, and one acts at random. The goal is never to die, and to
    outscore them all. If one of them never dies, it is always to win, unless one does that too.
    Nothing tells what a good return, control or opponent is, so those games have no goal.
    """
    from flappy.games.actions import legal_act  # which needs Game, as Game needs this
    from flappy.games.sides import sides

    players, one = len(game.actions) + 1, game.reset(Courses.test(1), 1)
    affordable = _MOST_NUMBERS // (players * sum(map(torch.numel, one.tensors().values())))
    courses = Courses.validation(min(max(affordable, _FEWEST_COURSES), _COURSES), seed=0)
    state, generator = game.reset(courses, players), torch.Generator().manual_seed(0)
    if game.action_bounds or sides(game) or game.outcome(state).score.is_floating_point():
        return None
    held = 2 * torch.eye(players, max(2, game.logits))[:, None, -game.logits :] - 1
    logits = held.repeat(1, len(courses), 1)
    with LoopGuard():
        while state.time < min(max_steps, _MOST_STEPS) and (state.cause == ALIVE).any():
            logits[-1].normal_(generator=generator)
            state = game.step(state, legal_act(game, state, logits).long())
    outcome = game.outcome(state)
    if not outcome.survived.all(1).any():
        best = max(outcome.score.sum(1).tolist()) / len(courses)
        return Goal(math.nextafter(best, math.inf), survive=True)
    return None if (outcome.cause == WON).all(1).any() else Goal(win=True)
