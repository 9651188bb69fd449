"""The fused GPU engine: a compiled game as a Triton kernel, which plays whole episodes."""

import functools
import importlib.util
from collections.abc import Iterator

import torch
from torch import Tensor

from flappy.checks.errors import Unsupported
from flappy.compiler.compiled_game import CompiledGame, Start
from flappy.compiler.episodes import Episodes
from flappy.engines.base import TRACE_STEPS, Playback, Segment, in_chunks, segments, working_bytes
from flappy.engines.judge import judge_kernel, try_out
from flappy.engines.tensor import TensorEngine
from flappy.games import ALIVE, Courses, Game, Outcome, State
from flappy.models import Policy, Population, expressed
from flappy.system import deadline

_BYTES_A_LAUNCH = 2**32
_WORK_A_LAUNCH = 10**12  # multiply-adds; longer games take several, so that Ctrl-C is heard
_BUSY_EPISODES = 2**16  # a step takes about as long for fewer


class FusedGpuEngine:
    name = "fused"

    def __init__(self, game: Game, device: torch.device) -> None:
        """On the CPU, with TRITON_INTERPRET=1, it runs slowly enough for tests only."""
        self.game, self.device, self.revision = game, device, 0

    @functools.cached_property
    def _compiled(self) -> CompiledGame:
        if not importlib.util.find_spec("triton"):
            raise Unsupported("Triton is not installed")
        if tuple(map(int, importlib.import_module("triton").__version__.split(".")[:2])) < (3, 7):
            raise Unsupported("the GPU kernel needs Triton 3.7, which comes with torch 2.13")
        from flappy.compiler.gpu.rollout import GpuRollout

        return CompiledGame(self.game, GpuRollout, self.device, self._try_out)

    def refresh(self) -> None:
        self._compiled.refresh()

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        policy = expressed(policy)
        start, self.revision = self._compiled.starter(policy, max_steps), self._compiled.revision

        def play_chunk(policy: Policy, courses: Courses) -> Outcome:
            rollout = start(policy, courses)
            steps = max(
                1, _WORK_A_LAUNCH // (rollout.step_cost * max(rollout.count, _BUSY_EPISODES))
            )
            for time in range(0, max_steps, steps):
                if time and not (rollout.fields["cause"] == ALIVE).any():
                    break
                deadline.check()
                rollout.advance(time, min(time + steps, max_steps))
            return self.game.outcome(rollout.state(max_steps))

        floats = policy.network.working_floats if isinstance(policy, Population) else 0
        most = _BYTES_A_LAUNCH // (working_bytes(self.game) + 4 * floats)
        return in_chunks(play_chunk, policy, courses, most)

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
        as_written = TensorEngine(self.game, torch.device("cpu"), 1).begin
        judge_kernel(self.game, begin, as_written, policy, courses, max_steps, effort)

    def _try_out(self, start: Start[Episodes], policy: Policy) -> None:
        try_out(self.game, lambda *job: _playback(start(*job)), policy)

    def _begin(self, policy: Policy, courses: Courses, max_steps: int) -> Playback:
        policy = expressed(policy)
        return _playback(self._compiled.starter(policy, max_steps)(policy, courses))


def _playback(rollout: Episodes) -> Playback:
    def record(start: int, stop: int) -> tuple[Tensor, State]:
        actions = rollout.advance(start, stop, record=True)
        return actions, rollout.state(int(rollout.fields["steps"].max()))

    return Playback(rollout.state(0), record, lambda: rollout.memory, rollout.integers)
