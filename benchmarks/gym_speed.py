"""The gym engine beside a bare loop over one environment, in thousand steps a second.

Run: python -m benchmarks.gym_speed [ID ...]

Both play the population of a short run, on the same seeds. The bare loop is as fast as a careful
user's: a NumPy network, and the environment without Gymnasium's wrappers.
"""

import argparse
import functools

import gymnasium
import numpy as np

from benchmarks.common import config, machine
from benchmarks.speed import race
from flappy.engines import Engine
from flappy.engines.workers import for_a_worker
from flappy.games import Courses
from flappy.gymnasium.spaces import chooser
from flappy.networks import Population
from flappy.training.loop import Trainer

IDS = ("CartPole-v1", "LunarLander-v3", "Swimmer-v5", "Hopper-v5")
_WARM_UP = 100_000  # steps of training, so that episodes are not all over at once


def on_the_engine(engine: Engine, players: Population, max_steps: int) -> np.ndarray:
    return engine.play(players, Courses.test(1), max_steps).steps.numpy()


def bare_loop(env: gymnasium.Env, players: Population, max_steps: int) -> np.ndarray:
    network, choose, lengths = for_a_worker(players.network), chooser(env.action_space), []
    for forward in map(network, players.genomes.numpy()):
        (seen, _), steps, total, over = env.reset(seed=0), 0, 0.0, False
        while not over and steps < max_steps:
            seen, reward, over, _, _ = env.step(choose(forward(np.asarray(seen, np.float32)), None))
            steps, total = steps + 1, total + float(reward)
        lengths.append([steps])
    return np.array(lengths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", default=IDS, help="with a Box for an observation")
    print(machine())
    print(
        "| | mean steps | gym engine | bare loop | ratio | same steps |\n|---|---|---|---|---|---|"
    )
    for id in parser.parse_args().ids:
        settings = config("game=gym", f"game.id={id}", f"max_live_steps={_WARM_UP}")
        training, env = Trainer(settings), gymnasium.make(id).unwrapped
        *_, report = training.generations()
        players, limit = Population(settings.network, report.genomes), settings.max_steps
        engine = functools.partial(on_the_engine, training.engine, players, limit)
        loop = functools.partial(bare_loop, env, players, limit)
        ours, theirs = race([engine, loop], rounds=20, budget=5)
        ratio, same = ours.speed / theirs.speed, (ours.steps == theirs.steps).mean()
        speeds = f"{ours.speed / 1000:.3g} | {theirs.speed / 1000:.3g} | {ratio:.2f}x"
        print(f"| {id} | {ours.steps.mean():,.0f} | {speeds} | {same:.0%} |", flush=True)


if __name__ == "__main__":
    main()
