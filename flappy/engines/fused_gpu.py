"""The fused GPU engine: a game's Triton kernel, which plays whole episodes in one launch."""

from collections.abc import Iterator

import torch
from torch import Tensor

from flappy.engines.base import TRACE_STEPS, Stretch, in_chunks
from flappy.engines.tensor import TensorEngine
from flappy.errors import Unsupported
from flappy.games.base import Game
from flappy.games.courses import Courses
from flappy.games.extras import GpuRollout
from flappy.games.state import ALIVE, Outcome
from flappy.policies import Policy, Population

_EPISODES_A_LAUNCH = 2**24
_STEPS_A_LAUNCH = 2**14  # longer games take several, so that Ctrl-C is heard


class FusedGpuEngine:
    name = "fused"

    def __init__(self, game: Game, device: torch.device) -> None:
        """On the CPU, with TRITON_INTERPRET=1, it runs slowly enough for tests only."""
        self.game, self.device = game, device

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        def play_chunk(policy: Policy, courses: Courses) -> Outcome:
            rollout = self._rollout(policy, courses)
            for start in range(0, max_steps, _STEPS_A_LAUNCH):
                if start and not (rollout.cause == ALIVE).any():
                    break
                rollout.advance(start, min(start + _STEPS_A_LAUNCH, max_steps), None)
            return self.game.outcome(rollout.state(max_steps))

        return in_chunks(play_chunk, policy, courses, _EPISODES_A_LAUNCH)

    def trace(
        self, policy: Policy, courses: Courses, max_steps: int, every: int = TRACE_STEPS
    ) -> Iterator[Stretch]:
        rollout, cpu = self._rollout(policy, courses), torch.device("cpu")
        state = rollout.state(0).to(cpu)
        while state.time < max_steps and (state.cause == ALIVE).any():
            shape = (min(every, max_steps - state.time), len(policy), len(courses))
            actions = torch.zeros(shape, dtype=torch.uint8, device=self.device)
            rollout.advance(state.time, state.time + len(actions), actions)
            start, state = state, rollout.state(int(rollout.steps.max())).to(cpu)
            yield Stretch(start, actions[: state.time - start.time].cpu(), state)

    def presses(self, population: Population, rows: Tensor) -> Tensor:
        return TensorEngine(self.game, self.device, 1).presses(population, rows)

    def _rollout(self, policy: Policy, courses: Courses) -> GpuRollout:
        if not isinstance(policy, Population):
            raise Unsupported("the GPU kernel plays only networks")
        return self.game.gpu_rollout(policy, courses.to(self.device))
