"""Whole generations with a user's own parts, as a share of the speed with the stock ones.

Run: python -m benchmarks.own_parts
"""

import statistics
from typing import Any

import torch
from torch import Tensor, nn

import flappy
from benchmarks.common import machine, trained

_ROUNDS = 9


def progress(outcome: flappy.Outcome) -> Tensor:
    """The stock fitness, so that both runs play the very same games."""

    return outcome.steps.double() - outcome.counters["miss"] * ~outcome.survived


def tournament(fitness: Tensor, count: int) -> Tensor:
    rivals = torch.randint(len(fitness), (count, 16))
    return rivals[torch.arange(count), fitness[rivals].argmax(1)]


def nudge(genomes: Tensor) -> Tensor:
    return genomes + 0.5 * torch.randn_like(genomes) * (torch.rand_like(genomes) < 0.1)


CASES: dict[str, dict[str, Any]] = {
    "stock": {},
    "fitness": {"fitness": progress},
    "selection and mutation": {"selection": tournament, "mutation": nudge},
    "module": {"model": nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 1))},
    "senses.hide": {"senses": {"hide": ["distance"]}},
    "senses.noise": {"senses": {"noise": 0.01}},
    "recurrent": {"model": "recurrent", "model.hidden": [8]},
}


def main() -> None:
    print(machine())
    speeds: dict[str, list[float]] = {name: [] for name in CASES}
    for seed in range(-1, _ROUNDS):  # the first round compiles
        for name, settings in CASES.items():
            config = flappy.configure(**settings, seed=abs(seed), generations=60, target_score=None)
            totals = trained(config)[0].totals
            speeds[name] += [totals.live_steps / totals.seconds] * (seed >= 0)
    for name, own in speeds.items():
        share = statistics.median(a / b for a, b in zip(own, speeds["stock"], strict=True))
        print(f"{name}: {statistics.median(own) / 1e6:.0f}M live steps a second, {share:.0%}")


if __name__ == "__main__":
    main()
