"""A policy's episodes in a compiled kernel."""

import threading
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from flappy.compiler.cpu.machine_code import kernel_for
from flappy.compiler.episodes import Episodes
from flappy.compiler.step import Step
from flappy.games import ALIVE, Game, State
from flappy.games.actions import blank_record
from flappy.networks import Policy

Advance = Callable[[np.ndarray, int, int, np.ndarray | None], None]

_LONGEST_RUN = 16
_CACHE_LINE = 64  # bytes


def _aligned_zeros(size: int) -> np.ndarray:
    """So many bytes, which start on a cache line. NumPy doesn't promise that."""
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size]


class CpuRollout(Episodes):
    work_a_call, busy_episodes = 500_000_000, 16

    def __init__(
        self, game: Game, step: Step, device: torch.device, policy: Policy, first: State
    ) -> None:
        super().__init__(game, step, device, policy, first)
        self._kernel = kernel_for(step)
        self._shares_weights = any(loop.product for loop in step.loops)
        self._may_return_early = any(loop.conditional for loop in step.loops)
        self.lanes = self._kernel.lanes
        self.steps, self.cause = (self.fields[name].view(-1).numpy() for name in ("steps", "cause"))
        tables = [number for table in self.tables for number in (table.data_ptr(), len(table))]
        self._addresses = torch.tensor([*(column.data_ptr() for column in self.columns), *tables])

    def advance(self, start: int, stop: int, record: bool = False) -> Tensor:
        steps = stop - start if record else 0
        actions = blank_record(self.game, steps, *self.fields["cause"].shape)
        if stop > start:
            living, bits = np.flatnonzero(self.cause == ALIVE), actions.view(torch.int32).numpy()
            self.player()(living, start, stop, bits if record else None)
        return actions

    def player(self, abandoned: threading.Event | None = None) -> Advance:
        """Make one thread's `advance(live episodes, start, stop, actions)`.

        `actions` is None, or int32 [T, P * E * numbers in an action] to be filled in. A float
        goes in as its bits.
        """
        memory = _aligned_zeros(self._kernel.memory_bytes)

        def advance(live: np.ndarray, start: int, stop: int, actions: np.ndarray | None) -> None:
            if self._shares_weights:  # an individual's episodes play side by side
                run = 1
            elif start == 0:  # many die early, and loading their weights would cost the most
                run = min(self.course_count, _LONGEST_RUN)
            else:  # episodes on one course come to their rare events together
                run, live = 1, live[np.argsort(live % self.course_count, kind="stable")]
            given = (self._addresses.data_ptr(), memory.ctypes.data)
            numbers = (self.course_count, self.count, start, stop, run)
            live = np.ascontiguousarray(live, np.int64)
            record = None if actions is None else actions.ctypes.data
            while len(live) and not (abandoned and abandoned.is_set()):
                self._kernel.play(*given, live.ctypes.data, len(live), *numbers, record)
                if not self._may_return_early:
                    return
                self.check_for_endless_loops(live)
                live = live[(self.cause[live] == ALIVE) & (self.steps[live] < stop)]

        return advance
