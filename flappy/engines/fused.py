"""The fused CPU engine: a compiled kernel that plays whole episodes, shared out among threads."""

import functools
import threading
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from flappy.compiler.compiled_game import CompiledGame, Start
from flappy.compiler.cpu.rollout import CpuRollout
from flappy.engines.base import TRACE_STEPS, Playback, Segment, in_chunks, segments, working_bytes
from flappy.engines.judge import judge_kernel, try_out
from flappy.engines.tensor import TensorEngine
from flappy.engines.workers import Workers
from flappy.games import ALIVE, Courses, Game, Outcome, State
from flappy.models import Policy, expressed

CHUNK_BYTES = 2**24  # of games in play, for each thread

_WORK_PER_CALL = 500_000_000  # multiply-adds: a few hundredths of a second, so Ctrl-C is heard
_FIRST_SLICE = 128  # steps
_TILES_PER_THREAD = 4
_TILE_EPISODES = 4096
_SMALL_TILE = 100_000  # multiply-adds in a step of all its episodes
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
        try_out(self.game, lambda *job: _playback(start(*job)), policy)

    def _begin(self, policy: Policy, courses: Courses, max_steps: int) -> Playback:
        return _playback(self._rollout(expressed(policy), courses, max_steps))

    def _rollout(self, policy: Policy, courses: Courses, max_steps: int) -> CpuRollout:
        return self._compiled.starter(policy, max_steps)(policy, courses)

    def _tiles(self, individuals: int, courses: int, rollout: CpuRollout) -> list[range]:
        """Ranges of episodes. An episode's result doesn't depend on its tile."""
        episodes, threads = individuals * courses, self._workers.count
        share = -(-episodes // threads)
        # Several to a thread, so that the threads finish together; but each has a fixed cost.
        size = max(-(-share // _TILES_PER_THREAD), min(share, _SMALL_TILE // rollout.step_cost))
        size = min(size, _TILE_EPISODES, _WORK_PER_CALL // (4 * rollout.step_cost))
        size = max(size, rollout.lanes)
        size = -(-size // courses) * courses if courses <= size else size
        return [range(first, min(first + size, episodes)) for first in range(0, episodes, size)]


def _play(rollout: CpuRollout, max_steps: int, tile: range, abandoned: threading.Event) -> None:
    """Play in growing slices of time. Between them the survivors are packed together."""
    if abandoned.is_set():
        return
    advance = rollout.player(abandoned)
    live, time = tile.start + np.flatnonzero(rollout.cause[tile.start : tile.stop] == ALIVE), 0
    while len(live) and time < max_steps and not abandoned.is_set():
        steps = min(max(_FIRST_SLICE, 8 * time), _affordable(rollout, len(live)), max_steps - time)
        advance(live, time, time + steps, None)
        live, time = live[rollout.cause[live] == ALIVE], time + steps


def _playback(rollout: CpuRollout) -> Playback:
    def record(start: int, stop: int) -> tuple[Tensor, State]:
        steps = min(stop - start, _affordable(rollout, int((rollout.cause == ALIVE).sum())))
        actions = rollout.advance(start, start + steps, record=True)
        return actions, rollout.state(int(rollout.steps.max()))

    return Playback(rollout.state(0), record, lambda: rollout.memory, rollout.integers)


def _affordable(rollout: CpuRollout, episodes: int) -> int:
    return max(1, _WORK_PER_CALL // (rollout.step_cost * max(episodes, _SIMD_EPISODES)))
