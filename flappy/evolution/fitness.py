"""Fitness functions, chosen by `fitness=NAME`. To add one, write it and list it in FITNESS.

Each turns an Outcome into a value for every episode, [P, E]. An individual's fitness is its mean
over the episodes, and higher is better.
"""

from collections.abc import Callable

from torch import Tensor

from flappy.games.base import Outcome


def score(outcome: Outcome) -> Tensor:
    return outcome.score


def steps(outcome: Outcome) -> Tensor:
    return outcome.steps


def progress(outcome: Outcome) -> Tensor:
    """Steps survived, less how far from the gap it died: that tells first-pipe deaths apart."""
    return outcome.steps.double() - outcome.counters["miss"] * ~outcome.survived


def distance(outcome: Outcome) -> Tensor:
    """Distance flown, less the straight line to the far end of the next gap."""
    return outcome.counters["distance"] - outcome.counters["gap_distance"]


FITNESS: dict[str, Callable[[Outcome], Tensor]] = {
    "progress": progress,
    "score": score,
    "steps": steps,
    "distance": distance,
}
