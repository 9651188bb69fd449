"""Our engines beside a JAX rollout of the same game and network, in live steps a second.

Run: python -m benchmarks.speed   (JAX comes with the `bench` extra)
"""

import argparse
import functools
import importlib.util
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.common import config, machine, perturbed, trained
from flappy.config import Config
from flappy.engines import make_engine
from flappy.engines.base import Engine
from flappy.games.bird.rules import BirdRules
from flappy.games.courses import Courses
from flappy.policies import Population
from flappy.runs.writer import RunWriter
from flappy.training import Training

BIRDS = {"dense": 4096, "conv": 1024}
EPISODES = 8
AGREEMENT = 0.995  # of episodes; a logit near a tie may round either way
Play = Callable[[], tuple[np.ndarray, np.ndarray]]  # score and steps, [P, E]


class Timing(NamedTuple):
    seconds: float
    score: np.ndarray
    steps: np.ndarray

    @property
    def speed(self) -> float:
        return self.steps.sum() / self.seconds


def race(players: Sequence[Play], rounds: int, budget: float) -> list[Timing]:
    """Each player's best time. They take turns, so that a busy moment doesn't fall on just one.

    A player that has used up `budget` seconds sits out the remaining rounds.
    """
    timings: list[list[Timing]] = [[] for _ in players]
    for _ in range(rounds):
        for play, past in zip(players, timings, strict=True):
            if sum(timing.seconds for timing in past) < budget:
                began = time.perf_counter()
                score, steps = play()
                past.append(Timing(time.perf_counter() - began, score, steps))
    return [min(past, key=lambda timing: timing.seconds) for past in timings]


def ours(settings: Config, birds: Population, courses: Courses) -> Iterator[tuple[str, Play]]:
    def play(engine: Engine) -> tuple[np.ndarray, np.ndarray]:
        outcome = engine.play(birds, courses, settings.max_steps)
        return outcome.score.cpu().numpy(), outcome.steps.cpu().numpy()

    places = [("fused", "cpu"), ("tensor", "cpu")] + [
        ("tensor", "cuda")
    ] * torch.cuda.is_available()
    for name, device in places:
        engine = make_engine(settings.game, birds, name, device)
        engine.play(birds, courses, 2)
        yield f"flappy {name}, {device}", functools.partial(play, engine)


def peers(settings: Config, birds: Population, courses: Courses) -> Iterator[tuple[str, Play]]:
    """The fastest way of writing it in a short trial, as one call and as a call for each core."""
    from benchmarks import jax_peer

    game = settings.game
    assert isinstance(game, BirdRules)
    trial_steps = 20 if birds.network.is_conv else 1000
    for label, shared_out in [("JAX, a jit on each core", True), ("JAX, one jit", False)]:
        ways = [
            jax_peer.Way(network, innermost, shared_out)
            for network in jax_peer.NETWORKS[settings.model.kind]
            for innermost in (False, True)
        ]
        trials = [jax_peer.rollout(game, way, birds, courses, trial_steps) for way in ways]
        seconds = [timing.seconds for timing in race(trials, rounds=5, budget=1.5)]
        best = ways[seconds.index(min(seconds))]
        yield label, jax_peer.rollout(game, best, birds, courses, settings.max_steps)


def generation_over_rollout(settings: Config, champion: Population) -> tuple[float, float]:
    """Whole generations, files written too, over their rollouts; and the survivors' share."""
    training = Training(replace(settings, generations=10**6, max_seconds=5.0), champion.genomes[0])
    survival = []
    with tempfile.TemporaryDirectory() as folder:
        writer = RunWriter(Path(folder), training.snapshot(), None)
        for report in training.generations():
            writer.add(report)
            survival.append(report.statistics.survival)
        writer.close()
    return training.totals.seconds / training.totals.rollout_seconds, statistics.mean(survival)


def measure(model: str, count: int) -> bool:
    settings = config(f"model={model}", "device=cpu")
    _, champion = trained(settings)
    birds, courses = perturbed(champion, count, sigma=2e-4), Courses.test(EPISODES)
    players = list(ours(settings, birds, courses))
    if importlib.util.find_spec("jax"):
        players += peers(settings, birds, courses)
    names, plays = zip(*players, strict=True)
    timings = dict(zip(names, race(plays, rounds=10, budget=10), strict=True))

    fused = timings["flappy fused, cpu"]
    print(
        f"\n{model}: {count:,} birds x {EPISODES} courses x {settings.max_steps:,} steps, "
        f"{(fused.steps == settings.max_steps).mean():.1%} surviving\n"
    )
    print("| | million live steps/s | fused is | same score and steps |\n|---|---|---|---|")
    agreed = True
    for name, timing in timings.items():
        same = ((timing.score == fused.score) & (timing.steps == fused.steps)).mean()
        agreed &= same >= AGREEMENT
        ratio = fused.speed / timing.speed
        print(f"| {name} | {timing.speed / 1e6:.3g} | {ratio:,.2f}x | {same:.2%} |")

    print()
    job = [f"model={model}", "device=cpu", f"population_size={count}", "target_score=null"]
    gentle = [
        "algo.newcomer_share=0",
        *(f"algo.mutation.sigma_{end}=2e-4" for end in ("min", "max")),
    ]
    for label, extra in [("slight mutations", gentle), ("the default GA", [])]:
        ratio, survival = generation_over_rollout(config(*job, *extra), champion)
        print(f"A generation with {label} ({survival:.0%} surviving): {ratio:.2f}x its rollout")
    return agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=BIRDS, action="append", help="by default, both")
    parser.add_argument("--birds", type=int, help="by default, 4096 dense and 1024 conv")
    options = parser.parse_args()
    print(machine())
    if not importlib.util.find_spec("jax"):
        print('JAX is not installed, so there is no peer: pip install ".[bench]"')
    agreed = [measure(model, options.birds or BIRDS[model]) for model in options.model or BIRDS]
    if not all(agreed):
        sys.exit("The players did not play the same games.")


if __name__ == "__main__":
    main()
