"""The fused engine: a compiled kernel that plays whole episodes, shared out among threads."""

import functools
import math
import threading
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.compiler.compiled_game import CompiledGame, Start
from flappy.compiler.cpu.rollout import CpuRollout
from flappy.compiler.episodes import first_state
from flappy.engines.engine import Engine, Playback, in_chunks, working_bytes
from flappy.engines.judge import judge_kernel, try_out
from flappy.engines.tensor import TensorEngine
from flappy.engines.threads import Threads
from flappy.games import ALIVE, Courses, Game, Outcome, State
from flappy.games.sides import own_outcome
from flappy.networks import Policy, expressed

CHUNK_BYTES = 2**24  # of games in play, for each thread

_FIRST_SLICE = 128  # steps
_TILES_PER_THREAD = 4
_TILE_EPISODES = 4096
_SMALL_TILE = 100_000  # multiply-adds in a step of all its episodes


class FusedEngine(Engine):
    name = "fused"

    def __init__(self, game: Game, threads: int) -> None:
        self.game, self._threads = game, Threads(threads)
        self._episode_bytes = working_bytes(game)

    @functools.cached_property
    def _compiled(self) -> CompiledGame:
        return CompiledGame(self.game, CpuRollout, self.device, self._try_out)

    def refresh(self) -> None:
        self._compiled.refresh()

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        policy = expressed(policy)
        start = self._starter(policy, max_steps)
        reset = functools.lru_cache(1)(functools.partial(first_state, self.game))

        def play_chunk(policy: Policy, courses: Courses) -> Outcome:
            self._play_out(rollout := start(policy, reset(courses)), max_steps)
            return own_outcome(self.game, rollout.state(max_steps, copied=False))

        return in_chunks(play_chunk, policy, courses, self._episodes_at_once(policy))

    def judge(self, policy: Policy, courses: Courses, max_steps: int, effort: float = 1) -> None:
        begin = functools.partial(self.begin, max_steps=max_steps)
        as_written = TensorEngine(self.game, torch.device("cpu"), 1).begin
        judge_kernel(self.game, begin, as_written, policy, courses, max_steps, effort)

    def _starter(self, policy: Policy, max_steps: int) -> Start:
        start, self.revision = self._compiled.starter(policy, max_steps), self._compiled.revision
        return start

    def _try_out(self, start: Start, policy: Policy) -> None:
        try_out(self.game, functools.partial(self._playback, start), policy)

    def begin(self, policy: Policy, courses: Courses, max_steps: int) -> Playback:
        policy = expressed(policy)
        return self._playback(self._starter(policy, max_steps), policy, courses)

    def _playback(self, start: Start, policy: Policy, courses: Courses) -> Playback:
        rollout = start(policy, first_state(self.game, courses))

        def record(time: int, stop: int) -> tuple[Tensor, State]:
            living = int((rollout.fields["cause"] == ALIVE).sum())
            stop = min(stop, time + rollout.affordable_steps(living))
            actions = rollout.advance(time, stop, record=True)
            return actions, rollout.state(int(rollout.fields["steps"].max()))

        return Playback(rollout.state(0), record, lambda: rollout.memory, rollout.integers)

    def _episodes_at_once(self, policy: Policy) -> int:
        return CHUNK_BYTES * self._threads.count // self._episode_bytes

    def _play_out(self, rollout: Any, max_steps: int) -> None:
        self._threads.each(
            functools.partial(_play, rollout, max_steps), self._tiles(rollout, max_steps)
        )

    def _tiles(self, rollout: CpuRollout, max_steps: int) -> list[range]:
        """Ranges of episodes. An episode's result doesn't depend on its tile."""
        episodes, courses, threads = rollout.count, rollout.course_count, self._threads.count
        share = -(-episodes // threads)
        # Several to a thread, so that the threads finish together; but each has a fixed cost.
        small = _SMALL_TILE * max(1, _FIRST_SLICE // max_steps) // rollout.step_cost
        size = max(-(-share // _TILES_PER_THREAD), min(share, small))
        size = min(size, _TILE_EPISODES, rollout.work_a_call // (4 * rollout.step_cost))
        # An episode more than the lanes hold costs a whole round of them.
        whole_individuals = math.lcm(rollout.lanes, courses)
        unit = whole_individuals if whole_individuals <= size else rollout.lanes
        size = max(unit, round(size / unit) * unit)
        return [range(first, min(first + size, episodes)) for first in range(0, episodes, size)]


def _play(rollout: CpuRollout, max_steps: int, tile: range, abandoned: threading.Event) -> None:
    """Play in growing slices of time. Between them the survivors are packed together."""
    if abandoned.is_set():
        return
    advance = rollout.player(abandoned)
    live, time = tile.start + np.flatnonzero(rollout.cause[tile.start : tile.stop] == ALIVE), 0
    while len(live) and time < max_steps and not abandoned.is_set():
        steps = min(max(_FIRST_SLICE, 8 * time), rollout.affordable_steps(len(live)))
        advance(live, time, stop := min(time + steps, max_steps), None)
        live, time = live[rollout.cause[live] == ALIVE], stop
