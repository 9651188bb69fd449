"""The time to reach a good return on the control tasks, beside evosax with gymnax.

Run: python -m benchmarks.control [GAME ...]   (`make bench` installs the peers)
"""

import argparse
import math
import statistics

from benchmarks import jax_ways  # noqa: F401 - it counts the cores before evosax starts JAX
from benchmarks.common import config, machine, trained
from benchmarks.evosax_peer import Evosax

TARGETS = {"acrobot": -72, "pendulum": -155, "mountain_car": -101, "mountain_car_continuous": 95}


def ours(game: str, seed: int, limit: float) -> float:
    budget = (f"target_score={TARGETS[game]}", f"max_seconds={limit}", "generations=1000000")
    training, _ = trained(config(f"game={game}", f"seed={seed}", *budget))
    return training.totals.seconds if training.stop_reason() == "solved" else math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", help=f"of {', '.join(TARGETS)}; by default, all")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--limit", type=float, default=30, help="seconds for one run")
    options = parser.parse_args()
    print(machine(), "- seconds, without compiling; inf is past the limit")
    for game in options.games or TARGETS:
        peer, seeds = Evosax(config(f"game={game}")), range(options.seeds)
        rows = {
            "flappy": [ours(game, seed, options.limit) for seed in seeds],
            "evosax": [peer.seconds_to(TARGETS[game], seed, options.limit) for seed in seeds],
        }
        for name, seconds in rows.items():
            each = ", ".join(f"{value:.2f}" for value in seconds)
            print(f"{game}, {name}: median {statistics.median(seconds):.2f} of {each}", flush=True)


if __name__ == "__main__":
    main()
