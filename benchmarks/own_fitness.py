"""Whole generations with a user's own fitness, as a share of the speed with the stock one.

Run: python -m benchmarks.own_fitness
"""

import statistics
from typing import Any

from torch import Tensor

import flappy
from benchmarks.common import machine, trained

_SEEDS = 9


def progress(outcome: flappy.Outcome) -> Tensor:
    """A copy of the stock fitness, so that both runs play the same games."""
    return outcome.steps.double() - outcome.counters["miss"] * ~outcome.survived


def speed(fitness: Any, **settings: Any) -> float:
    totals = trained(flappy.configure(fitness=fitness, target_score=None, **settings))[0].totals
    return totals.live_steps / totals.seconds


def main() -> None:
    print(machine())
    speed("progress", generations=1)  # compiles
    for job in ({"generations": 100}, {"game": "flappy_pixel", "generations": 12}):
        shares = [
            speed(progress, **job, seed=s) / speed("progress", **job, seed=s) for s in range(_SEEDS)
        ]
        print(f"{job}: {statistics.median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})")


if __name__ == "__main__":
    main()
