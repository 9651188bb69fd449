"""Elo ratings. A player who is rated 400 above another should take ten times the other's points.

A win is one point, and a draw half a point each.
"""

import math

import numpy as np

_ELO = 400 / math.log(10)  # for one unit of log odds
_NEWTON_STEPS = 40
_RESAMPLES = 200


def points(leads: np.ndarray) -> np.ndarray:
    return (np.sign(leads) + 1) / 2


def expected(difference: np.ndarray) -> np.ndarray:
    """The points that a game should bring a player who is rated so much above the other."""
    return (1 + np.tanh(difference / _ELO / 2)) / 2


def shares(leads: np.ndarray) -> dict[str, float]:
    results = {"won": leads > 0, "drawn": leads == 0, "lost": leads < 0}
    return {name: float(flags.mean()) for name, flags in results.items()}


def fitted(won: np.ndarray, games: np.ndarray) -> np.ndarray:
    """The ratings [N] that best explain some matches, with a mean of 0: Bradley and Terry's model.

    i has taken `won[i, j]` points from j in `games[i, j]`. One draw is added for each two who have
    met, since a clean sweep would put them infinitely far apart.
    """
    won, games = won + (games > 0) / 2, games + (games > 0)
    strength = np.zeros(len(won))
    for _ in range(_NEWTON_STEPS):
        due = expected(_ELO * (strength[:, None] - strength))
        weights = games * due * (1 - due)
        curvature = np.diag(weights.sum(1)) - weights + 1  # the 1 keeps the mean at 0
        step = np.linalg.solve(curvature, (won - games * due).sum(1))
        strength += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    return _ELO * strength


def intervals(won: np.ndarray, drawn: np.ndarray, games: int) -> np.ndarray:
    """Half the width of a 95% interval for each rating, from a round robin's wins and draws [N, N].

    It is a bootstrap: the results of each pair are drawn again many times, and fitted again.
    """
    generator, met = np.random.default_rng(0), games * (1 - np.eye(len(won)))
    # Half a game more of each result, so that a clean sweep leaves some doubt.
    shares = (np.stack([won, drawn, games - won - drawn], -1) + 0.5) / (games + 1.5)
    fits = []
    for again in generator.multinomial(games, shares, (_RESAMPLES, *won.shape)):
        taken = np.triu(again[..., 0] + again[..., 1] / 2, 1)
        fits.append(fitted(taken + np.tril(met - taken.T, -1), met))
    return 1.96 * np.std(fits, 0)


def performance(leads: np.ndarray, ratings: np.ndarray) -> float:
    """The rating at which one would expect these leads [N, E] against players of these ratings [N].

    As in `fitted`, a draw is added: here one in all, against the last of them.
    """
    taken, low, high = points(leads).sum() + 0.5, ratings.min() - 4000, ratings.max() + 4000
    while high - low > 0.01:
        middle = (low + high) / 2
        due = expected(middle - ratings)
        too_high = leads.shape[1] * due.sum() + due[-1] > taken
        low, high = (low, middle) if too_high else (middle, high)
    return round(float(low), 1)
