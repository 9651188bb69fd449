"""Quality diversity beside pyribs, on its sphere of 100 numbers; and the cost of a large archive.

Run: python -m benchmarks.diversity [sphere] [growth] [--batches 540 10800] [--seed 0]
"""

import argparse
import itertools
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import flappy
from benchmarks.common import ROOT, machine
from flappy.system.machine import default_threads
from flappy.system.torch_state import standard_torch
from flappy.training.loop import Trainer

SIZE, EVALUATIONS, SAMPLES = 100, 5_400_000, 36  # the last for each CMA-ES
GRID: dict[str, Any] = {"dims": [100, 100], "ranges": [(-256, 256)] * 2}
SETTINGS: dict[str, dict[str, Any]] = {  # pyribs' own, for this benchmark
    "map_elites": {"sigma_min": 0.5, "sigma_max": 0.5, "sigma_line": 0.2},
    "cma_mae": {"sigma": 0.5, "batch": SAMPLES, "learning_rate": 0.01},
}


def sphere(library: Any, x: Any) -> tuple[Any, Any]:
    """The fitness [...] and the two measures [..., 2] of points [..., 100], in NumPy or torch."""
    fitness = 100 - ((x - 2.048) ** 2).sum(-1) / 7.168**2
    folded = library.where(abs(x) <= 5.12, x, 5.12 / x)
    return fitness, folded.reshape(*x.shape[:-1], 2, -1).sum(-1)


@dataclass(frozen=True)
class Result(flappy.State):
    fitness: Tensor
    measures: Tensor


@flappy.register("sphere")
@dataclass(frozen=True)
class Sphere(flappy.Game[Result]):
    """A game of one step, whose action is the point."""

    causes, observation_shape = (), (1,)
    actions, action_bounds = tuple(f"x{n}" for n in range(SIZE)), ((-1e9, 1e9),) * SIZE

    def reset(self, courses: flappy.Courses, population_size: int) -> Result:
        zeros = torch.zeros(len(courses), 2)
        return Result.start(courses, population_size, fitness=0.0, measures=zeros)

    def observe(self, state: Result) -> Tensor:
        return state.fitness[..., None]

    def step(self, state: Result, action: Tensor) -> Result:
        fitness, measures = sphere(torch, action)
        return state.advanced(fitness=fitness, measures=measures)

    def outcome(self, state: Result) -> flappy.Outcome:
        counters = dict(zip("ab", state.measures.unbind(-1), strict=True))
        return flappy.Outcome(state.fitness, state.steps, state.cause, counters)


class Point(nn.Module):
    def __init__(self, inputs: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.x = nn.Parameter(torch.zeros(outputs))

    def forward(self, seen: Tensor) -> Tensor:
        return self.x.expand(len(seen), -1)


def on_the_sphere(algo: str, **more: Any) -> Trainer:
    """The whole of our loop, with a champion and its statistics, but with no files."""
    settings: dict[str, Any] = {
        "algo": algo,
        "model": Point,
        "model.init.scale": 0,
        "normalise": False,
    }
    settings |= {"game": "sphere", "config_dir": ROOT / "benchmarks/sphere"}
    settings |= {f"algo.{key}": value for key, value in SETTINGS.get(algo, {}).items()}
    return Trainer(flappy.configure(**settings | more))


def ours(algo: str, batch: int, generations: int, seed: int) -> tuple[float, float, float]:
    """The seconds, the QD score and the coverage."""
    trainer = on_the_sphere(algo, population_size=batch, generations=generations, seed=seed)
    with standard_torch(default_threads()):
        deque(trainer.generations(), maxlen=0)
    archive = trainer.diversity.archive
    assert archive
    # Unlike our own QD score, pyribs' takes a negative fitness as it is.
    return trainer.totals.seconds, float(archive.column("fitness").sum()), archive.coverage


def theirs(algo: str, batch: int, generations: int, seed: int) -> tuple[float, float, float]:
    """As pyribs' sphere example sets it up. The first generation, which compiles, is not timed."""
    from ribs import archives, emitters, schedulers

    result = archives.GridArchive(solution_dim=SIZE, seed=seed, **GRID)
    if algo == "map_elites":
        line = emitters.IsoLineEmitter(
            result, iso_sigma=0.5, line_sigma=0.2, x0=np.zeros(SIZE), batch_size=batch, seed=seed
        )
        scheduler = schedulers.Scheduler(result, [line])
    else:
        soft = archives.GridArchive(
            solution_dim=SIZE, learning_rate=0.01, threshold_min=0, seed=seed, **GRID
        )
        rules = {"ranker": "imp", "selection_rule": "mu", "restart_rule": "basic", "sigma0": 0.5}
        searches = [
            emitters.EvolutionStrategyEmitter(
                soft,
                x0=np.zeros(SIZE),
                batch_size=SAMPLES,
                seed=batch * seed + n,
                **rules,
            )
            for n in range(batch // SAMPLES)
        ]
        scheduler = schedulers.Scheduler(soft, searches, result)
    for generation in range(generations):
        scheduler.tell(*sphere(np, scheduler.ask()))
        if generation == 0:
            began = time.perf_counter()
    return time.perf_counter() - began, result.stats.qd_score, result.stats.coverage


def compare_on_the_sphere(evaluations: int, batches: list[int], seed: int) -> None:
    print("| | batch | | seconds | QD score | coverage |\n|---|---|---|---|---|---|")
    for algo, batch, run in itertools.product(SETTINGS, batches, (ours, theirs)):
        seconds, qd_score, coverage = run(algo, batch, evaluations // batch, seed)
        figures = f"{seconds:.1f} | {qd_score:,.0f} | {coverage:.2%}"
        print(f"| {algo} | {batch:,} | {run.__name__} | {figures} |", flush=True)


def growth(generations: int) -> None:
    """A million cells, and the milliseconds a generation in each fifth of a run."""
    for algo in (*SETTINGS, "novelty"):
        trainer = on_the_sphere(algo, generations=generations, **{"archive.cells": [1000, 1000]})
        with standard_torch(default_threads()):
            ends = [
                (r.snapshot.totals.seconds, r.measures["coverage"]) for r in trainer.generations()
            ]
        seconds, coverage = np.array(ends)[np.linspace(0, generations - 1, 6).astype(int)].T
        parts = zip(np.diff(seconds) * 5000 / generations, coverage[1:] * 1e6, strict=True)
        print(algo, *(f"{ms:.2f} ms up to {n:,.0f} elites" for ms, n in parts), sep="; ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["sphere", "growth"])
    parser.add_argument("--evaluations", type=int, default=EVALUATIONS)
    parser.add_argument("--batches", type=int, nargs="+", default=[540, 10_800])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(machine())
    if "sphere" in options.parts:
        compare_on_the_sphere(options.evaluations, options.batches, options.seed)
    if "growth" in options.parts:
        growth(options.evaluations // 540)


if __name__ == "__main__":
    main()
