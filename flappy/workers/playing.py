"""What a worker plays: any Python code that takes a network and a seed, and gives a score."""

import functools
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from flappy.errors import Unsupported
from flappy.workers.heartbeat import STARTING_SECONDS, heartbeat

RESULT = b"flappy result\n"  # before each, since Python may print as it starts
RUNNING = 0  # any other cause is 1 + an index into the game's `causes`


class Moment(NamedTuple):
    """An episode after some steps."""

    score: float
    steps: int
    cause: int = RUNNING
    counters: tuple[float, ...] = ()  # in the order of the game's `counter_names`


Note = Callable[[Moment, np.ndarray, Any], None]  # with the observation, and the action or None


@dataclass(frozen=True)
class Episode:
    """A way to play one episode. It is pickled for the workers."""

    name: str
    timeout: float  # seconds that may pass without a `heartbeat.beat()`

    def play(self, network: Callable, seed: int, max_steps: int, note: Note | None) -> Moment:
        """Play to the end. `network` takes flat float32 values, and gives the logits.

        For replays and for `normalise`, call `note` before each step, and last with no action.
        """
        raise NotImplementedError

    def replay(self, actions: np.ndarray, seed: int, max_steps: int, note: Note | None) -> Moment:
        raise Unsupported(f"{self.name} can't play recorded actions")


class Job(NamedTuple):
    network: bytes | None  # a pickled function from a genome; None if a player is a list of actions
    max_steps: int


class Trace(NamedTuple):
    actions: np.ndarray  # [steps, ...]
    moments: list[Moment]  # at the steps that were asked for, and at the end
    observations: list[np.ndarray]  # at those moments


def play(episode: Episode, job: Job, players: np.ndarray, listed: list) -> list[Moment]:
    """Play each (row of `players`, seed) to its end."""
    return [play_one(episode, job, players[row], seed) for row, seed in listed]


def play_one(
    episode: Episode, job: Job, player: np.ndarray, seed: int, note: Note | None = None
) -> Moment:
    heartbeat.beat()
    if job.network is None:
        return episode.replay(player, seed, job.max_steps, note)
    return episode.play(_unpickled(job.network)(player), seed, job.max_steps, note)


def trace(episode: Episode, job: Job, player: np.ndarray, seed: int, kept: range) -> Trace:
    """Play one episode, and keep its actions, and its moments at the steps in `kept`."""
    actions, moments, observations = [], [], []

    def note(moment: Moment, seen: np.ndarray, action: Any) -> None:
        if action is not None:
            actions.append(action)
        if moment.steps in kept or action is None:
            moments.append(moment)
            observations.append(seen.copy())

    end = play_one(episode, job, player, seed, note)
    return Trace(np.array(actions), moments or [end], observations or [np.zeros(1, np.float32)])


@functools.lru_cache(maxsize=4)
def _unpickled(network: bytes) -> Callable:
    with heartbeat.allowing(STARTING_SECONDS):  # it may import torch
        return pickle.loads(network)
