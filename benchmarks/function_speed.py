"""`flappy.Function` beside neat-python, on examples/pygame_catch: one call, and whole runs.

Run: python -m benchmarks.function_speed
"""

import io
import itertools
import os
import random
import runpy
import statistics
import tempfile
import time
import timeit
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import neat
import torch

import flappy
from benchmarks.common import machine
from flappy.system.machine import default_threads

os.environ.update(SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")
_FOLDER = Path(__file__).parents[1] / "examples/pygame_catch"
_EXAMPLE = runpy.run_path(str(_FOLDER / "catch.py"))
_PARTS = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet
_THEIRS = neat.Config(*_PARTS, neat.DefaultStagnation, str(_FOLDER / "config.txt"))
_GENERATIONS, _SEEDS, _CALLS = 30, range(3), 20_000


def _ours(**settings: Any) -> Any:
    return flappy.configure(game=_EXAMPLE["game"], neat_config=_FOLDER / "config.txt", **settings)


def one_call(hidden: int) -> str:
    """The same graph in both, with every link that it can start with."""
    config = _ours(**{"model.start.hidden": hidden})
    genome = config.network.with_weights(torch.randn(1, config.network.size))[0]
    module = config.module(genome)
    keys = [None, -1, -2, -3, -4, *range(2 + hidden)]
    links = list(
        zip(module.source.tolist(), module.target.tolist(), module.weight.tolist(), strict=True)
    )
    nodes = []
    for node in [*range(7, 7 + hidden), 5, 6]:
        (_, bias), *others = [(keys[source], w) for source, target, w in links if target == node]
        nodes.append(
            (
                keys[node],
                neat.activations.tanh_activation,
                neat.aggregations.sum_aggregation,
                bias,
                1.0,
                others,
            )
        )
    calls = (
        flappy.network(module, config),
        neat.nn.FeedForwardNetwork(keys[1:5], [0, 1], nodes).activate,
    )
    seen = (0.1, -0.2, 0.3, 0.05)
    torch.testing.assert_close(*(call(seen) for call in calls))
    timers = [timeit.Timer("call(seen)", globals={"call": call, "seen": seen}) for call in calls]
    rounds = [[timer.timeit(_CALLS) / _CALLS * 1e6 for timer in timers] for _ in range(9)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    figures = f"{ours:.2f} µs | {theirs:.2f} µs | {theirs / ours:.1f}×"
    return f"| a call, with {hidden} hidden nodes | {figures} |"


def _fitness(genome: Any, config: Any) -> float:
    return _EXAMPLE["play"](neat.nn.FeedForwardNetwork.create(genome, config).activate)


def their_run(seed: int, evaluator: Any) -> tuple[float, float]:
    """The seconds from the first generation's end to the last one's, and the champion's catch."""
    random.seed(seed)
    population = neat.Population(_THEIRS)
    with redirect_stderr(io.StringIO()):  # its progress bars
        population.run(evaluator.evaluate, 1)
        began = time.perf_counter()
        best = population.run(evaluator.evaluate, _GENERATIONS)
    return time.perf_counter() - began, _tested(
        neat.nn.FeedForwardNetwork.create(best, _THEIRS).activate
    )


def our_run(seed: int, folder: Path) -> tuple[float, float]:
    config = _ours(seed=seed, generations=1 + _GENERATIONS, target_score=None)
    champion = flappy.train(config, run=folder / str(seed), progress=False)
    seconds = flappy.history(folder / str(seed))["seconds"]
    return seconds[-1] - seconds[0], _tested(flappy.network(champion, config))


def _tested(network: Any) -> float:
    random.seed(0)
    return statistics.mean(map(_EXAMPLE["play"], itertools.repeat(network, 100)))


def main() -> None:
    evaluator = neat.ParallelEvaluator(default_threads(), _fitness)  # before torch has threads
    print(machine())
    print("| | flappy | neat-python | ratio |\n|---|---|---|---|")
    for hidden in (0, 2, 8):
        print(one_call(hidden), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        runs = [(*our_run(seed, Path(folder)), *their_run(seed, evaluator)) for seed in _SEEDS]
    ours, our_catch, theirs, their_catch = map(statistics.median, zip(*runs, strict=True))
    print(f"| {_GENERATIONS} generations | {ours:.1f} s | {theirs:.1f} s | {theirs / ours:.1f}× |")
    print(f"| fruit that the champion catches | {our_catch:.1f} | {their_catch:.1f} | |")


if __name__ == "__main__":
    main()
