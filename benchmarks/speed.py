"""Every engine and device beside its peers, in live steps a second.

Run: python -m benchmarks.speed [CASE ...]   (`make bench` installs the peers)
"""

import argparse
import functools
import importlib.util
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks.common import LARGE_GAMES, OWN_GAMES, config, machine, perturbed
from flappy.config.schema import Config
from flappy.engines import Engine, make_engine
from flappy.errors import BadInput
from flappy.evolution.sampling import random_genomes
from flappy.games import Courses
from flappy.games.registry import load_module
from flappy.games.sides import sides
from flappy.interop.opening import open_champion
from flappy.networks import Opponent, Population
from flappy.networks.layered import Layered

AGREEMENT = 0.99  # of episodes; a logit near a tie may round either way
# Stored, because speed depends a little on the weights, and must not move when training changes.
CHAMPIONS = Path(__file__).with_name("champions")
BRAIN = Path(__file__).parents[1] / "tests/data/neurosnake/best_brain.pt"
Play = Callable[[], np.ndarray]  # gives each episode's steps, [P, E]


class Case(NamedTuple):
    champion: Path | None  # the players are copies of it; with None, they are random
    players: int
    courses: int
    max_steps: int
    slow_share: int = 1  # players that are a hundred times slower get only one in so many
    peer: str | None = "jax"  # packages, or the case of the game that this one changes
    sigma: float = 2e-4  # of the noise on the copies
    same_rules: bool = True  # as the peer's
    job: str = ""  # overrides that give the settings, in place of the champion's
    slow_steps: int | None = None  # the tensor engine on the CPU plays only so many
    batches: tuple[int | None, ...] = (None,)  # the sizes that JAX tries; see `jax_ways.Way`
    trial_steps: int = 500  # at most, in choosing among JAX's ways
    multiply_adds: bool = False  # whether to give the network's speed too


def _wide_pendulum(units: int, players: int) -> Case:
    job = f"game=pendulum algo=pgpe_fine model.hidden=[{units},{units}]"
    job += f" model.init.scale={units**-0.5}"
    trials: Any = {"batches": (1, 4, 16, 64), "trial_steps": 50}
    return Case(None, players, 8, 200, 8, "gymnax", job=job, multiply_adds=True, **trials)


_LANES = Case(CHAMPIONS / "snake_lanes.pt", 64, 4, 10**9, 4, None, slow_steps=500)
CASES = {
    "flappy": Case(CHAMPIONS / "flappy.pt", 4096, 8, 1000),
    "flappy_conv": Case(CHAMPIONS / "flappy_conv.pt", 1024, 8, 1000),
    "flappy_pixel": Case(CHAMPIONS / "flappy_pixel.pt", 4096, 8, 1000),
    "flappy_trees": Case(CHAMPIONS / "flappy_trees.pt", 4096, 8, 1000),
    "trex": Case(CHAMPIONS / "trex.pt", 1024, 4, 18_000),
    "snake_classic": Case(BRAIN, 100, 20, 10**9, slow_share=5, peer="neurosnake"),
    "snake": Case(CHAMPIONS / "snake.pt", 128, 4, 10**9, slow_share=4, peer=None),
    "snake_lanes": _LANES,
    "own_snake": _LANES._replace(job="game=own_snake", peer="snake_lanes"),
    "pixel_view": Case(CHAMPIONS / "pixel_view.pt", 1024, 8, 500),
    "trees_view": Case(CHAMPIONS / "trees_view.pt", 1024, 8, 500),
    "trex_view": Case(CHAMPIONS / "trex_view.pt", 512, 4, 3000),
    "snake_view": Case(CHAMPIONS / "snake_view.pt", 256, 4, 600),
    # These stop near the usual end of an episode, since a scan can't skip those that have ended.
    "acrobot": Case(CHAMPIONS / "acrobot.pt", 4096, 32, 70, 4, "gymnax"),
    "pendulum": Case(CHAMPIONS / "pendulum.pt", 4096, 32, 200, 4, "gymnax"),
    "mountain_car": Case(CHAMPIONS / "mountain_car.pt", 4096, 32, 100, 4, "gymnax"),
    # gymnax's car doesn't stop at the left wall.
    "continuous_car": Case(
        CHAMPIONS / "continuous_car.pt", 4096, 32, 200, 4, "gymnax", same_rules=False
    ),
    "volley": Case(
        CHAMPIONS / "volley.pt", 512, 4, 3000, 32, "jax slimevolleygym", batches=(None, 16, 64)
    ),
    "maze": Case(
        None, 2048, 1, 250, 4, "kheperax", job="game=maze", batches=(None, 64), trial_steps=25
    ),
    "trex_varied": Case(CHAMPIONS / "trex.pt", 4096, 4, 18_000, 4, None, sigma=0.1),
    "cartpole": Case(CHAMPIONS / "cartpole.pt", 4096, 8, 500, peer="gymnax"),
    "own_observe": Case(CHAMPIONS / "own_observe.pt", 4096, 8, 1000, peer="flappy"),
    "own_step": Case(CHAMPIONS / "own_step.pt", 1024, 4, 18_000, 4, peer="trex"),
    **{
        name: Case(CHAMPIONS / f"{name}.pt", 4096, 8, 500, 4, None)
        for name in ("pong", "key_maze", "forager", "catcher", "twenty48")
    },
    "pendulum_64": _wide_pendulum(64, players=1024),
    "pendulum_256": _wide_pendulum(256, players=128),
    # Nearly all of the racer's and the painter's episodes last to the limit, as a scan needs.
    "racer": Case(CHAMPIONS / "racer.pt", 256, 8, 300, 16, batches=(4, 32), trial_steps=30),
    "painter": Case(
        CHAMPIONS / "painter.pt", 1024, 8, 430, 32, batches=(8, 32, 128), trial_steps=100
    ),
    "flood": Case(
        CHAMPIONS / "flood.pt", 32, 4, 576, 8, slow_steps=200, batches=(1, 8), trial_steps=20
    ),
    **{
        name: Case(None, 512, 8, 200, 32, None, job=f"game={name}")
        for name in ("blocks", "bricks", "gems", "sheepdog", "wildfire")
    },
}


class Timing(NamedTuple):
    seconds: float
    steps: np.ndarray

    @property
    def speed(self) -> float:
        return self.steps.sum() / self.seconds


def race(players: Sequence[Play], rounds: int, budget: float) -> list[Timing]:
    """Each player's best round. They take turns, so that a busy moment doesn't fall on just one.

    A player that has used up `budget` seconds sits out the remaining rounds.
    """
    timings: list[list[Timing]] = [[] for _ in players]
    for _ in range(rounds):
        for play, past in zip(players, timings, strict=True):
            if sum(timing.seconds for timing in past) < budget:
                began = time.perf_counter()
                steps = play()
                past.append(Timing(time.perf_counter() - began, steps))
    return [max(past, key=lambda timing: timing.speed) for past in timings]


def ours(settings: Config, case: Case, players: Population) -> Iterator[tuple[str, Play]]:
    def play(engine: Engine, max_steps: int = case.max_steps) -> np.ndarray:
        some = players
        if engine.name == "tensor" and engine.device.type == "cpu":
            some = players[: len(players) // case.slow_share]
            max_steps = min(max_steps, case.slow_steps or max_steps)
        return engine.play(some, Courses.test(case.courses), max_steps).steps.cpu().numpy()

    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    for device, name in itertools.product(devices, ["fused", "tensor"]):
        began = time.perf_counter()
        try:
            engine = make_engine(settings.game, players, name, device)
        except BadInput as refusal:  # not every game has every engine
            print(f"No {name}, {device}: {refusal}")
            continue
        play(engine, 2)
        if name == "fused":
            seconds = time.perf_counter() - began
            print(f"{settings.game.name} was ready on {name}, {device} in {seconds:.1f} s.")
        yield f"{name}, {device}", functools.partial(play, engine)


def jax_peers(
    package: str, settings: Config, case: Case, players: Population
) -> Iterator[tuple[str, Play]]:
    """In each place, the fastest way of writing it in a short trial."""
    from benchmarks import jax_ways

    game: Any = settings.game
    name = f"jax_{game.kind}" if package == "jax" else f"{package}_peer"
    peer, courses = importlib.import_module(f"benchmarks.{name}"), Courses.test(case.courses)
    rollouts = {"": peer.rollout, **getattr(peer, "OTHER_ROLLOUTS", {})}
    trial_steps = 20 if settings.model.kind == "conv" else min(case.max_steps, case.trial_steps)
    for (variant, rollout), (label, devices) in itertools.product(
        rollouts.items(), jax_ways.places().items()
    ):
        batches = case.batches if devices[0].platform == "cpu" else (None,)
        ways = list(jax_ways.ways(settings.model, devices, batches))
        trials = [rollout(game, way, players, courses, trial_steps) for way in ways]
        seconds = [timing.seconds for timing in race(trials, rounds=5, budget=1)]
        best = ways[seconds.index(min(seconds))]
        label = label if package == "jax" else label.replace("JAX", package)
        yield (
            f"{label}, {variant}" if variant else label,
            rollout(game, best, players, courses, case.max_steps),
        )


def peers(settings: Config, case: Case, players: Population) -> Iterator[tuple[str, Play]]:
    for package in (case.peer or "").split():
        if package in CASES:
            stock = CASES[package]
            stock_settings, stock_players = load(stock)
            yield f"stock {package}", next(ours(stock_settings, stock, stock_players))[1]
        elif not importlib.util.find_spec(package):
            print(f"{package} is not installed, so there is no peer; `make bench` installs it")
        elif package in ("jax", "gymnax", "kheperax"):
            yield from jax_peers(package, settings, case, players)
        else:
            peer = importlib.import_module(f"benchmarks.{package}_peer")
            yield package, peer.rollout(players[: len(players) // case.slow_share], case.courses)


def load(case: Case) -> tuple[Config, Population]:
    if case.champion is None:
        settings = config(*case.job.split())
        genomes = random_genomes(settings.network, case.players, torch.Generator().manual_seed(0))
        return settings, Population(settings.network, genomes)
    if folder := (OWN_GAMES | LARGE_GAMES).get(case.champion.stem):
        load_module(folder / f"game/{case.champion.stem}.py")
    settings, champion = open_champion(str(case.champion), check_rules=False)[:2]
    if case.job:
        settings = config(*case.job.split())
        champion = Population(settings.network, champion.genomes)
    players = perturbed(champion, case.players, case.sigma)
    if sides(settings.game):
        players = players.against(Opponent("", champion.network, champion.genomes[0]))
    return settings, players


def share_alike(steps: np.ndarray, others: np.ndarray, limit: int | None) -> float:
    """The share of the episodes that both played which took the same steps, up to `limit`."""
    count = min(len(steps), len(others))
    return (steps[:count].clip(0, limit) == others[:count].clip(0, limit)).mean()


def measure(name: str, case: Case) -> bool:
    """Did they all play the same games?"""
    print(f"\n{name}")
    settings, players = load(case)
    names, plays = zip(*ours(settings, case, players), *peers(settings, case, players), strict=True)
    timings = dict(zip(names, race(plays, rounds=10, budget=5), strict=True))

    first, agreed = timings[names[0]], True
    print(f"{len(first.steps):,} x {case.courses} games of {first.steps.mean():,.0f} steps\n")
    columns = ["million live steps/s", f"{names[0]} is", "same steps"]
    if case.multiply_adds:
        columns.append("billion multiply-adds/s")
    print(f"| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for label, timing in timings.items():
        cut_short = "tensor, cpu" in (label, names[0])
        same = share_alike(timing.steps, first.steps, case.slow_steps if cut_short else None)
        likeness = f"{same:.2%}"
        if (
            label.startswith(("neurosnake", "slimevolleygym", "stock")) or not case.same_rules
        ):  # these play other games
            likeness, same = f"mean {timing.steps.mean():,.0f}", 1
        agreed &= same >= AGREEMENT
        cells = [
            label,
            f"{timing.speed / 1e6:.3g}",
            f"{first.speed / timing.speed:,.2f}x",
            likeness,
        ]
        if case.multiply_adds:
            cells.append(f"{timing.speed * count_weights(settings) / 1e9:.3g}")
        print(f"| {' | '.join(cells)} |", flush=True)
    return agreed


def count_weights(settings: Config) -> int:
    """A dense network's multiply-adds in one step."""
    assert isinstance(settings.network, Layered)
    return sum(layer.inputs * layer.outputs for layer in settings.network.layers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default, all")
    parser.add_argument("--players", type=int, help="a GPU wants about 1,000,000")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)}")
    print(machine())
    cases = {name: CASES[name] for name in options.cases or CASES}
    if options.players:
        cases = {
            name: case._replace(
                players=options.players,
                slow_share=max(1, case.slow_share * options.players // case.players),
            )
            for name, case in cases.items()
        }
    if not all([measure(name, case) for name, case in cases.items()]):  # noqa: C419 - run them all
        sys.exit("The players did not play the same games.")


if __name__ == "__main__":
    main()
