"""The real slimevolleygym, in a process on each core, with its networks in NumPy."""

import contextlib
import functools
import io
import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

Layers = Sequence[tuple[np.ndarray, np.ndarray]]  # weights and biases, with tanh between them


def layers_of(state_dict: dict[str, Any]) -> Layers:
    arrays = [values.numpy() for values in state_dict.values()]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def _logits(layers: Layers, values: np.ndarray) -> np.ndarray:
    for weight, bias in layers[:-1]:
        values = np.tanh(weight @ values + bias)
    return layers[-1][0] @ values + layers[-1][1]


def _game(left: Layers | None, right: Layers, seed: int) -> tuple[int, int]:
    """The right player's lead, and the steps. With None, the left is the package's own opponent."""
    with contextlib.redirect_stderr(io.StringIO()):  # gym's notice about itself
        import slimevolleygym

    env, lead, done = slimevolleygym.SlimeVolleyEnv(), 0, False
    env.seed(seed)
    seen, other = env.reset(), env.game.agent_left.getObservation()
    while not done:
        seen, reward, done, info = env.step(_logits(right, seen), left and _logits(left, other))
        lead, other = lead + reward, info["otherObs"]
    return lead, env.t


@functools.cache
def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))


def play(players: Sequence[Layers], opponent: Layers | None, games: int) -> np.ndarray:
    """Each player's leads and steps, [P, games, 2]."""
    seeds, rights = list(range(games)) * len(players), [p for p in players for _ in range(games)]
    results = _pool().map(functools.partial(_game, opponent), rights, seeds)
    return np.reshape(list(results), (len(players), games, 2))


def rollout(matches: Any, courses: int) -> Callable[[], np.ndarray]:
    genomes = (matches.opponent.genome, *matches.genomes)
    opponent, *players = (layers_of(matches.network.plain(g).state_dict()) for g in genomes)
    play(players, opponent, 1)  # which starts the processes
    return lambda: play(players, opponent, courses)[..., 1]
