"""The fused CPU engine: a kernel that plays whole episodes, shared out among threads.

The kernel is the compiler's, unless the game has a faster one written by hand.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from flappy.checks.errors import Unsupported
from flappy.compiler.compiled_game import CompiledGame, Start
from flappy.compiler.cpu.rollout import CpuRollout
from flappy.engines.base import TRACE_STEPS, Playback, Segment, in_chunks, segments, working_bytes
from flappy.engines.judge import judge_kernel, try_out
from flappy.engines.tensor import TensorEngine
from flappy.engines.workers import Workers
from flappy.games import ALIVE, Courses, Game, Outcome, State
from flappy.games.actions import blank_record
from flappy.games.interfaces import Fused, Rollout, offered
from flappy.models import Policy, expressed

CHUNK_BYTES = 2**24  # of games in play, for each thread

_WORK_PER_CALL = 500_000_000  # multiply-adds: a few hundredths of a second, so Ctrl-C is heard
_FIRST_SLICE = 128  # steps
_TILES_PER_THREAD = 4
_TILE_EPISODES = 4096
_TILE_INDIVIDUALS = 256  # bounds what a kernel prepares for each individual
_SIMD_EPISODES = 16  # a step takes as long for fewer


class FusedEngine:
    name = "fused"
    device = torch.device("cpu")

    def __init__(self, game: Game, threads: int) -> None:
        self.game, self._compiled = game, CompiledGame(game, CpuRollout, self.device, self._try_out)
        self._chunk = CHUNK_BYTES * threads // working_bytes(game)
        self._workers = Workers(threads)

    @property
    def revision(self) -> int:
        return self._compiled.revision

    def refresh(self) -> None:
        self._compiled.refresh()

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        def play_chunk(policy: Policy, courses: Courses) -> Outcome:
            rollout = self._rollout(policy, courses, max_steps)
            tiles = self._tiles(len(policy), len(courses), rollout)
            self._workers.each(functools.partial(_play, rollout, max_steps), tiles)
            return self.game.outcome(rollout.state(max_steps))

        return in_chunks(play_chunk, expressed(policy), courses, self._chunk)

    def trace(
        self,
        policy: Policy,
        courses: Courses,
        max_steps: int,
        every: int = TRACE_STEPS,
        first: int = 0,
    ) -> Iterator[Segment]:
        return segments(self._begin(policy, courses, max_steps), max_steps, every, first)

    def judge(self, policy: Policy, courses: Courses, max_steps: int, effort: float = 1) -> None:
        begin = functools.partial(self._begin, max_steps=max_steps)
        as_written = TensorEngine(self.game, self.device, 1).begin
        judge_kernel(self.game, begin, as_written, policy, courses, max_steps, effort)

    def _try_out(self, start: Start[CpuRollout], policy: Policy) -> None:
        try_out(self.game, lambda *job: self._playback(start(*job)), policy)

    def _begin(self, policy: Policy, courses: Courses, max_steps: int) -> Playback:
        return self._playback(self._rollout(expressed(policy), courses, max_steps))

    def _playback(self, rollout: Rollout) -> Playback:
        advance, first = rollout.player(range(len(rollout.cause))), rollout.state(0)

        def record(start: int, stop: int) -> tuple[Tensor, State]:
            live = np.flatnonzero(rollout.cause == ALIVE)
            steps = min(stop - start, _affordable(rollout, len(live)))
            actions = blank_record(self.game, steps, *first.cause.shape)
            advance(live, start, start + steps, actions.view(torch.int32).flatten(1).numpy())
            return actions, rollout.state(int(rollout.steps.max()))

        memory = getattr(rollout, "memory", torch.zeros(*first.cause.shape, 0))
        return Playback(first, record, lambda: memory, getattr(rollout, "integers", ()))

    def _rollout(self, policy: Policy, courses: Courses, max_steps: int) -> Rollout:
        if by_hand := offered(self.game, Fused):
            with suppress(Unsupported):
                return by_hand.rollout(policy, courses)
        return self._compiled.starter(policy, max_steps)(policy, courses)

    def _tiles(self, individuals: int, courses: int, rollout: Rollout) -> list[range]:
        """Ranges of episodes. An episode's result doesn't depend on its tile."""
        episodes = individuals * courses
        size = -(-episodes // (self._workers.count * _TILES_PER_THREAD))
        busy = min(rollout.lanes, max(-(-episodes // self._workers.count), _SIMD_EPISODES))
        size = min(max(size, busy), _TILE_EPISODES)
        size = min(size, _TILE_INDIVIDUALS * courses, _WORK_PER_CALL // (4 * rollout.step_cost))
        size = max(1, size)
        return [range(first, min(first + size, episodes)) for first in range(0, episodes, size)]


def _play(rollout: Rollout, max_steps: int, tile: range, abandoned: threading.Event) -> None:
    """Play in growing slices of time. Between them the survivors are packed together."""
    if abandoned.is_set():
        return
    advance = rollout.player(tile)
    live, time = tile.start + np.flatnonzero(rollout.cause[tile.start : tile.stop] == ALIVE), 0
    while len(live) and time < max_steps and not abandoned.is_set():
        steps = min(max(_FIRST_SLICE, 8 * time), _affordable(rollout, len(live)), max_steps - time)
        advance(live, time, time + steps, None)
        live, time = live[rollout.cause[live] == ALIVE], time + steps


def _affordable(rollout: Rollout, episodes: int) -> int:
    return max(1, _WORK_PER_CALL // (rollout.step_cost * max(episodes, _SIMD_EPISODES)))
