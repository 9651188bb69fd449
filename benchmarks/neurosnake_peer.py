"""The peer for Snake: the real neurosnake's own fast loop, in a process on each core, as it trains.

pip install --no-deps neurosnake==0.1.1
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import neurosnake
import numpy as np

from flappy.networks import Population
from flappy.networks.layered import Layered
from flappy.system.machine import default_threads


def _steps(weights: list[list], games: int) -> list[int]:
    """One trial a call, since it reports only its best game's length."""
    return [neurosnake._fast_evaluate(*weights, 20, 1)[1].total_steps for _ in range(games)]


def rollout(brains: Population, games: int) -> Callable[[], np.ndarray]:
    """It draws its own food, so its games are like ours, but not the same."""
    assert isinstance(brains.network, Layered)
    layers = brains.network.layers
    listed = [[v.tolist() for layer in layers for v in layer.views(g)] for g in brains.genomes]
    pool = ProcessPoolExecutor(default_threads(), multiprocessing.get_context("spawn"))
    list(pool.map(_steps, listed[: 4 * default_threads()], [1] * len(listed)))  # starts them
    return lambda: np.array(list(pool.map(_steps, listed, [games] * len(listed))))
