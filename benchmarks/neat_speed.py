"""algo=neat beside neat-python: generations to solve XOR, and whole generations of birds.

Run: python -m benchmarks.neat_speed [xor] [birds]
"""

import argparse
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
from flappy.games.bird.pipes import NO_PIPE, dangerous, pipes_at
from flappy.models import Population

_MOST_GENERATIONS = 1000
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


def _worked_out(game: Any, courses: Courses, steps: int) -> list[peer.Course]:
    u, listed = game.units, []
    for tops in game.gap_top(
        courses, torch.arange(len(courses))[:, None], torch.arange(steps)
    ).tolist():
        course: peer.Course = []
        for time_ in range(steps):
            now, after = pipes_at(u, time_), pipes_at(u, time_ + 1)
            top, safe = tops[now.score], (-math.inf, math.inf)
            if (pipe := dangerous(u, after)) != NO_PIPE:
                safe = (
                    tops[after.score + pipe] + u.safe_min,
                    tops[after.score + pipe] + u.safe_max,
                )
            course.append(
                ((now.x - u.bird_x) / u.width, top / u.height, (top + u.gap) / u.height, *safe)
            )
        listed.append(course)
    return listed


def _bird(game: Any) -> peer.Bird:
    return peer.Bird(*(getattr(game.units, name) for name in peer.Bird._fields))


def _check_the_peers_game() -> None:
    settings, courses = config("model.hidden=[]"), Courses.test(50)
    player = Population(settings.network, torch.tensor([[9.0, 0.5, 0, -3, -6, 0.1]]))
    ours = make_engine(settings.game, player).play(player, courses, 1000).steps[0].tolist()
    *weights, bias = player.genomes[0].tolist()

    def decide(seen: Any) -> list[float]:
        return [0.5 + bias + sum(w * x for w, x in zip(weights, seen, strict=True))]

    theirs = [
        peer.fly(_bird(settings.game), c, decide) for c in _worked_out(settings.game, courses, 1000)
    ]
    if sum(a != b for a, b in zip(ours, theirs, strict=True)) > 1 or len(set(ours)) < 5:
        raise SystemExit(f"The peer plays another game: {ours} and {theirs}")


def birds(pool: Any) -> None:
    """Each trains from scratch, with no stop, and the clock runs through the breeding too."""

    _check_the_peers_game()
    job = [
        "algo=neat",
        "target_score=null",
        "drills.kept=0",
        "hard_share=0",
        "validation_episodes=64",
    ]
    trained(config(*job, "generations=2"))  # compiles
    print("| birds | courses | generations | flappy, M steps/s | neat-python | ratio |")
    for population, episodes, generations in _RACES:
        sizes = (
            f"population_size={population}",
            f"episodes={episodes}",
            f"generations={generations}",
        )
        totals = [trained(config(*job, *sizes, f"seed={seed}"))[0].totals for seed in range(5)]
        ours = statistics.median(total.live_steps / total.seconds for total in totals)
        game = config(*job).game
        courses = [
            _worked_out(game, Courses.training(episodes, 0, g + 1), 1000)
            for g in range(generations)
        ]
        began = time.perf_counter()
        steps = peer.train_birds(_bird(game), courses, population, pool)
        theirs = steps / (time.perf_counter() - began)
        figures = f"{ours / 1e6:.3g} | {theirs / 1e6:.3g} | {ours / theirs:.0f}×"
        print(f"| {population:,} | {episodes} | {generations} | {figures} |", flush=True)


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
