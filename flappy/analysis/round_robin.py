"""Ranking the champions of a game of two, by having each play all the others."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flappy.analysis import ratings
from flappy.analysis.evaluation import joined
from flappy.games import Outcome
from flappy.networks import Matches, Opponent, Population


class Standings(NamedTuple):
    outcomes: list[Outcome]  # each player's, in all its matches
    leads: np.ndarray  # [N, N]: the mean lead of the row over the column
    ratings: np.ndarray  # [N]
    intervals: np.ndarray  # 95%, to either side


def round_robin(players: Sequence[Opponent], play: Callable[[Matches], Outcome]) -> Standings:
    """Each pair plays once, on the courses that `play` chooses."""
    count, met = len(players), dict[tuple[int, int], Outcome]()
    for i, j in itertools.combinations(range(count), 2):
        one = Population(players[i].network, players[i].genome[None])
        met[i, j] = outcome = play(one.against(players[j]))
        met[j, i] = replace(outcome, score=0 - outcome.score)
    leads, won, drawn = np.zeros((3, count, count))
    for pair, outcome in met.items():
        scores = outcome.score[0].double().numpy()
        leads[pair], won[pair], drawn[pair] = scores.mean(), (scores > 0).sum(), (scores == 0).sum()
    games = len(scores)
    return Standings(
        [joined([met[i, j] for j in range(count) if j != i]) for i in range(count)],
        leads,
        ratings.fitted(won + drawn / 2, games * (1 - np.eye(count))),
        ratings.intervals(won, drawn, games),
    )
