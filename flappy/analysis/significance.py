"""How sure a difference between runs is."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEVEL = 0.05  # a difference that luck gives less often than this counts as real
_MOST_SHUFFLES = 20_000


class Difference(NamedTuple):
    difference: float  # the first group's mean, less the second's
    p: float  # how often luck alone would give one as large, either way
    least_p: float  # that so few runs could ever give


def interval(values: Sequence[float] | np.ndarray) -> float | None:
    """Half the width of a 95% Student's t interval for the mean."""

    from scipy import stats  # slow to import

    freedom = len(values) - 1
    return float(stats.t.ppf(0.975, freedom) * stats.sem(values)) if freedom else None


def difference(a: Sequence[float], b: Sequence[float]) -> Difference:
    """A permutation test: deal the runs out to the two groups in every way, or in 20,000 ways.

    Unlike a t-test, it holds for scores that are not bell-shaped, as when a few seeds get stuck.
    """

    values, ways = np.array([*a, *b], float), math.comb(len(a) + len(b), len(a))
    if ways <= _MOST_SHUFFLES:
        dealt = np.array(list(itertools.combinations(values, len(a))))
    else:
        copies = np.tile(values, (_MOST_SHUFFLES - 1, 1))
        dealt = np.vstack([values, np.random.default_rng(0).permuted(copies, axis=1)])[:, : len(a)]
    gaps = dealt.mean(1) - (values.sum() - dealt.sum(1)) / len(b)  # the first is the real one
    as_large = np.abs(gaps) >= abs(gaps[0]) - 1e-9 * np.abs(values).max()
    least = min(1, (2 if len(a) == len(b) else 1) / ways)
    return Difference(float(np.mean(a) - np.mean(b)), float(as_large.mean()), least)
