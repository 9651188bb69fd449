"""algo=neat beside neat-python: generations to solve XOR, and whole generations of birds.

Run: python -m benchmarks.neat_speed [xor] [birds]
"""

import argparse
import itertools
import math
import multiprocessing
import statistics
import time
from typing import Any

import torch

from benchmarks import neat_python_peer as peer
from benchmarks.common import config, machine, trained
from flappy.engines import make_engine
from flappy.games import Courses
from flappy.games.bird.pipes import in_a_pipe, pipes_at, uncleared
from flappy.networks import Population

_MOST_GENERATIONS = 1000
_STEPS = 2000
_JOB = ["algo=neat", "game=flappy_pixel", f"max_steps={_STEPS}", "training_steps=null"]
_JOB += ["target_score=null", "drills.kept=0", "hard_share=0", "validation_episodes=64"]
_RACES = [(150, 8, 30), (5000, 8, 10), (150, 1, 30), (5000, 1, 10)]  # birds, courses, generations


def xor(seeds: int) -> None:
    ours: list[int | None] = []
    nodes, began = [], time.perf_counter()
    for seed in range(seeds):
        training, champion = trained(
            config("game=xor", f"seed={seed}", f"generations={_MOST_GENERATIONS}")
        )
        ours.append(training.totals.generations if training.stop_reason() == "solved" else None)
        nodes.append(len(champion.network.plain(champion.genomes[0]).state_dict()["marks"]))
    middle = time.perf_counter()
    theirs = [peer.xor_generations(seed, 3.9, _MOST_GENERATIONS) for seed in range(seeds)]
    times = middle - began, time.perf_counter() - middle
    for name, results, seconds in zip(
        ("flappy", "neat-python"), (ours, theirs), times, strict=True
    ):
        solved = [count for count in results if count]
        median = statistics.median(count or math.inf for count in results)
        print(
            f"XOR, {name}: solved {len(solved)} of {seeds} in {seconds:.0f} s; generations: median "
            f"{median:g}, mean {statistics.mean(solved):.1f}, most {max(solved)}"
        )
    print(f"Our champions have {statistics.mean(nodes):.2f} hidden nodes on average.")


def _worked_out(game: Any, courses: Courses) -> list[peer.Course]:
    u, listed, numbers = game.units, [], torch.arange(len(courses))[:, None]
    places = [pipes_at(u, step) for step in range(_STEPS + 1)]
    for tops in game.gap_top(courses, numbers, torch.arange(_STEPS)).tolist():
        course: peer.Course = []
        for now, after in itertools.pairwise(places):
            top, safe = tops[now.score], (u.ceiling, u.floor)
            if in_a_pipe(u, after):
                near = tops[after.score + uncleared(u, after)]
                safe = (near + u.safe_min, near + u.safe_max)
            distance, drop = (now.x - u.bird_x) / u.spacing, (tops[now.score + 1] - top) / u.gap
            course.append((top + u.safe_middle, distance, drop, now.x <= u.danger_max, *safe))
        listed.append(course)
    return listed


def _bird(game: Any) -> peer.Bird:
    return peer.Bird(*(getattr(game.units, name) for name in peer.Bird._fields))


def _check_the_peers_game() -> None:
    settings, courses = config("game=flappy_pixel", "model.hidden=[]"), Courses.test(50)
    player = Population(settings.network, torch.tensor([[9.0, 0.5, 0.1, -1.3, 0.2, 0.1, -2.6]]))
    ours = make_engine(settings.game, player).play(player, courses, _STEPS).steps[0].tolist()
    *weights, bias = player.genomes[0].tolist()

    def decide(seen: Any) -> list[float]:
        return [0.5 + bias + sum(w * x for w, x in zip(weights, seen, strict=True))]

    bird = _bird(settings.game)
    theirs = [peer.fly(bird, course, decide) for course in _worked_out(settings.game, courses)]
    if sum(a != b for a, b in zip(ours, theirs, strict=True)) > 1 or len(set(ours)) < 5:
        raise SystemExit(f"The peer plays another game: {ours} and {theirs}")


def birds(pool: Any) -> None:
    """Each trains from scratch, with no stop, and the clock runs through the breeding too."""

    _check_the_peers_game()
    game = trained(config(*_JOB, "generations=2"))[0].config.game  # which compiles
    print("| birds | courses | generations | M steps/s, steps a game | neat-python | ratio |")
    for population, episodes, generations in _RACES:
        sizes = (
            f"population_size={population} episodes={episodes} generations={generations}".split()
        )
        totals = [trained(config(*_JOB, *sizes, f"seed={seed}"))[0].totals for seed in range(5)]
        median = sorted(totals, key=lambda total: total.live_steps / total.seconds)[2]
        drawn = (Courses.training(episodes, 0, number + 1) for number in range(generations))
        courses, began = [_worked_out(game, each) for each in drawn], time.perf_counter()
        steps = peer.train_birds(_bird(game), courses, population, pool)
        results = [(median.live_steps, median.seconds), (steps, time.perf_counter() - began)]
        games, (ours, theirs) = population * episodes * generations, (n / s for n, s in results)
        figures = " | ".join(f"{n / s / 1e6:.3g}, {n / games:.0f}" for n, s in results)
        row = f"| {population:,} | {episodes} | {generations} | {figures} | {ours / theirs:.0f}× |"
        print(row, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["xor", "birds"])
    parser.add_argument("--seeds", type=int, default=100, help="for XOR")
    options = parser.parse_args()
    with multiprocessing.Pool() as pool:  # before torch has started any thread
        print(machine())
        if "xor" in options.parts:
            xor(options.seeds)
        if "birds" in options.parts:
            birds(pool)


if __name__ == "__main__":
    main()
