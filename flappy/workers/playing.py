"""What a worker plays: any Python code that takes a network and a seed, and gives a score."""

import functools
import pickle
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from flappy.errors import OwnCodeFailed, Unsupported
from flappy.plugins.divergence import line_that_differs
from flappy.plugins.lines import failed_line
from flappy.system.draws import GAUSSIAN, noise_draw
from flappy.workers.heartbeat import STARTING_SECONDS, heartbeat
from flappy.workers.unrolled import Unit

RESULT = b"flappy result\n"  # before each, since Python may print as it starts
RUNNING = 0  # any other cause is 1 + an index into the game's `causes`
_GAUSSIAN = np.array(GAUSSIAN, np.float32)


class Moment(NamedTuple):
    """An episode after some steps."""

    score: float
    steps: int
    cause: int = RUNNING
    counters: Mapping[str, float] = {}


Note = Callable[[Moment, np.ndarray, Any], None]  # with the observation, and the action or None


@dataclass(frozen=True)
class Episode:
    """A way to play one episode. It is pickled for the workers."""

    name: str
    timeout: float  # seconds that may pass without a `heartbeat.beat()`
    fresh: bool = field(default=False, compare=False, kw_only=True)  # each gets new objects

    def play(self, player: "Player", seed: int, max_steps: int, note: Note | None) -> Moment:
        """Play to the end.

        For replays and for `normalise`, call `note` before each step, and last with no action.
        """
        raise NotImplementedError

    def replay(self, actions: np.ndarray, seed: int, max_steps: int, note: Note | None) -> Moment:
        raise Unsupported(f"{self.name} can't play recorded actions")

    def failure(self, error: BaseException) -> OwnCodeFailed:
        line, said = failed_line(error), " ".join(str(error).split())[:500]
        if isinstance(error, SystemExit):
            return OwnCodeFailed(f"{self.name} quit at {line}, as when its window is closed")
        return OwnCodeFailed(f"{self.name} raised {type(error).__name__} at {line}: {said}")

    def hangs(self, line: str) -> str:
        return (
            f"{self.name} hangs at {line}: one call to it took more than "
            f"game.timeout={self.timeout:g} seconds"
        )

    def cannot_repeat(self, line: str | None) -> str:
        """Raise BadInput, or word a note, for an episode that has ended in two ways."""
        raise NotImplementedError


class Job(NamedTuple):
    network: bytes | None  # a pickled function from a genome; None if a player is a list of actions
    max_steps: int
    units: bytes | None = None  # the same for `Network.in_python`
    noise: float = 0.0


class Player(NamedTuple):
    job: Job
    genome: np.ndarray

    def forward(self, seed: int) -> Callable[[np.ndarray], np.ndarray]:
        """One episode's network, from flat float32 values to the logits."""
        forward, drawn = _unpickled(self.job.network)(self.genome), 0
        if not (noise := self.job.noise):
            return forward

        def with_noise(seen: np.ndarray) -> np.ndarray:
            nonlocal drawn
            counters = drawn + np.arange(seen.size).reshape(seen.shape)
            drawn += seen.size
            return forward(seen + noise * _GAUSSIAN[noise_draw(seed, counters)])

        return with_noise

    def units(self) -> list[Unit] | None:
        job = self.job
        return _unpickled(job.units)(self.genome) if job.units and not job.noise else None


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
    return episode.play(Player(job, player), seed, job.max_steps, note)


def confirm(episode: Episode, job: Job, player: np.ndarray, seed: int, end: Moment) -> bool | str:
    """Whether new objects give this episode that end. If it can't repeat at all, words for that."""
    again = functools.partial(play_one, replace(episode, fresh=True), job, player, seed)
    if (found := again()) != end and (episode.fresh or again() != found):
        return episode.cannot_repeat(unrepeatable_line(again))
    return found == end


def unrepeatable_line(play: Callable[[], Any]) -> str | None:
    def checksum(value: Any) -> np.ndarray | None:
        if not isinstance(value, int | float | np.number | np.ndarray):
            return None
        return np.array(zlib.crc32(np.asarray(value).tobytes()))

    return line_that_differs((play, checksum), (play, checksum))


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
