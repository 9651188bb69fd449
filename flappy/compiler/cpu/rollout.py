"""A policy's episodes in a compiled kernel."""

import numpy as np
import torch
from torch import Tensor

from flappy.compiler.cpu.machine_code import kernel_for
from flappy.compiler.episodes import Episodes
from flappy.compiler.step import Step
from flappy.games import ALIVE, Courses, Game
from flappy.games.actions import blank_record
from flappy.games.interfaces import Advance
from flappy.models import Policy

_LONGEST_RUN = 16
_CACHE_LINE = 64  # bytes


def _aligned_zeros(size: int) -> np.ndarray:
    """So many bytes, which start on a cache line. NumPy doesn't promise that."""
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size]


class CpuRollout(Episodes):
    def __init__(
        self, game: Game, step: Step, device: torch.device, policy: Policy, courses: Courses
    ) -> None:
        super().__init__(game, step, device, policy, courses)
        self._kernel = kernel_for(step)
        self.lanes = self._kernel.lanes
        self.steps, self.cause = (self.fields[name].view(-1).numpy() for name in ("steps", "cause"))
        tables = [number for table in self.tables for number in (table.data_ptr(), len(table))]
        self._addresses = torch.tensor([*(column.data_ptr() for column in self.columns), *tables])

    def advance(self, start: int, stop: int, record: bool = False) -> Tensor:
        actions = blank_record(self.game, (stop - start) * record, *self.fields["cause"].shape)
        if stop > start:
            living, bits = np.flatnonzero(self.cause == ALIVE), actions.view(torch.int32).numpy()
            self.player(range(self.count))(living, start, stop, bits if record else None)
        return actions

    def player(self, episodes: range) -> Advance:
        memory = _aligned_zeros(self._kernel.memory_bytes)

        def advance(live: np.ndarray, start: int, stop: int, actions: np.ndarray | None) -> None:
            if start == 0:  # many die early, and loading their weights would cost the most
                run = min(self.course_count, _LONGEST_RUN)
            else:  # episodes on one course come to their rare events together
                run, live = 1, live[np.argsort(live % self.course_count, kind="stable")]
            live = np.ascontiguousarray(live, np.int64)
            self._kernel.play(
                self._addresses.data_ptr(),
                memory.ctypes.data,
                live.ctypes.data,
                len(live),
                self.course_count,
                self.count,
                start,
                stop,
                run,
                None if actions is None else actions.ctypes.data,
            )

        return advance
