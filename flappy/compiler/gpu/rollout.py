"""A policy's episodes in a Triton kernel."""

import linecache
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from triton._C.libtriton import passes

from flappy.compiler.episodes import Episodes
from flappy.compiler.gpu.source import source
from flappy.compiler.step import Step
from flappy.errors import Unsupported
from flappy.games import Game, State
from flappy.games.actions import blank_record
from flappy.networks import Policy

WARP = 32
_MOST_KEPT = 64

_KERNELS: dict[str, tuple[Any, int]] = {}


def _kernel(step: Step) -> tuple[Any, int]:
    """The kernel, and its memory for a thread. Triton keeps what it compiles in its own cache."""
    if step.digest not in _KERNELS:
        if len(_KERNELS) >= _MOST_KEPT:
            _KERNELS.clear()
        (text, words), file = source(step), f"<flappy step {step.digest}>"
        linecache.cache[file] = (len(text), None, text.splitlines(True), file)  # Triton reads it
        names: dict[str, Any] = {"__name__": __name__}
        exec(compile(text, file, "exec"), names)
        _KERNELS[step.digest] = names["play"], words
    return _KERNELS[step.digest]


@contextmanager
def without_coalescing() -> Iterator[None]:
    """Leave out a pass of Triton's that takes four fifths of its time, and changes nothing here.

    It would share a block's numbers out among threads, but each of ours has one number already.
    Triton has no public switch for it, so pyproject.toml bounds Triton's version, as torch does.
    """
    add_coalesce, passes.ttgpuir.add_coalesce = passes.ttgpuir.add_coalesce, lambda manager: None
    try:
        yield
    finally:
        passes.ttgpuir.add_coalesce = add_coalesce


class GpuRollout(Episodes):
    work_a_call, busy_episodes = 10**12, 2**16

    def __init__(
        self, game: Game, step: Step, device: torch.device, policy: Policy, first: State
    ) -> None:
        super().__init__(game, step, device, policy, first)
        self.kernel, words = _kernel(step)
        # A block of one warp stops soonest. The interpreter runs blocks one after another.
        self._block = WARP if device.type == "cuda" else 16 * WARP
        self._blocks = -(-self.count // self._block)
        size = max(1, 2 * words * self._blocks * self._block)
        self._memory = torch.zeros(size, dtype=torch.int32, device=device)

    def arguments(self, start: int, stop: int, actions: Tensor) -> tuple[list, dict[str, Any]]:
        tensors = [*self.columns, *self.tables, self._memory, actions]
        numbers = [*map(len, self.tables), self.count, self.course_count, start, stop]
        options = {"RECORD": bool(len(actions)), "BLOCK": self._block, "num_warps": 1}
        # Without fusion, floats are rounded where they are on the CPU.
        return [*tensors, *numbers], options | {"enable_fp_fusion": False}

    def advance(self, start: int, stop: int, record: bool = False) -> Tensor:
        shape = (stop - start if record else 0, *self.fields["cause"].shape)
        actions = blank_record(self.game, *shape).to(self._memory.device)
        arguments, options = self.arguments(start, stop, actions.view(torch.int32))
        try:
            with without_coalescing():
                self.kernel[(self._blocks,)](*arguments, **options)
        except Exception as error:
            said = str(error).strip().splitlines()[-1:] or [type(error).__name__]
            raise Unsupported(f"Triton can't run the kernel here: {said[0]}") from error
        return actions.cpu()
