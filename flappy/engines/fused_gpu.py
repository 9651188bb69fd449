"""The fused engine on a GPU, where the kernel is Triton's and each episode has a thread."""

import functools
import importlib.util

import torch

from flappy.compiler.compiled_game import CompiledGame
from flappy.compiler.episodes import Episodes
from flappy.engines.fused import FusedEngine
from flappy.errors import Unsupported
from flappy.games import ALIVE, Game
from flappy.networks import Policy, Population
from flappy.system import deadline

_BYTES_A_LAUNCH = 2**32


class FusedGpuEngine(FusedEngine):
    def __init__(self, game: Game, device: torch.device) -> None:
        """On the CPU, with TRITON_INTERPRET=1, it runs slowly enough for tests only."""
        super().__init__(game, threads=1)
        self.device = device

    @functools.cached_property
    def _compiled(self) -> CompiledGame:
        if not importlib.util.find_spec("triton"):
            raise Unsupported("Triton is not installed")
        if tuple(map(int, importlib.import_module("triton").__version__.split(".")[:2])) < (3, 7):
            raise Unsupported("the GPU kernel needs Triton 3.7, which comes with torch 2.13")
        from flappy.compiler.gpu.rollout import GpuRollout

        return CompiledGame(self.game, GpuRollout, self.device, self._try_out)

    def _episodes_at_once(self, policy: Policy) -> int:
        floats = policy.network.working_floats if isinstance(policy, Population) else 0
        return _BYTES_A_LAUNCH // (self._episode_bytes + 4 * floats)

    def _play_out(self, rollout: Episodes, max_steps: int) -> None:
        steps = rollout.affordable_steps(rollout.count)
        for time in range(0, max_steps, steps):
            if time and not (rollout.fields["cause"] == ALIVE).any():
                break
            deadline.check()
            rollout.advance(time, min(time + steps, max_steps))
