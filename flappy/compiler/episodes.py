"""A policy's episodes as the tensors that a compiled step reads and writes."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.compiler.scalar.program import GENES
from flappy.compiler.step import (
    FAULT,
    LISTED,
    MEMORY,
    NOT_FINITE,
    SCRIPT,
    SEEDS,
    TERMS,
    UNKNOWN_CAUSE,
    Step,
    listed_dtype,
)
from flappy.compiler.tracing.bits import layout
from flappy.errors import BadInput, BrokenContract, Unsupported
from flappy.games import Courses, Game, State, mistakes
from flappy.networks import Actions, Policy, Population
from flappy.plugins.endless import ENDLESS
from flappy.plugins.lines import defined_at


def _with_rows(name: str, table: Tensor) -> dict[str, Tensor]:
    """The table flat and never empty, and the start and the length of each of its rows."""
    rows, length = table.shape
    starts = torch.arange(rows, dtype=torch.int32) * length
    places = torch.stack([starts, torch.full_like(starts, length)], 1)
    return {name: table.flatten() if table.numel() else table.new_zeros(1), f"{name} row": places}


def _copies(values: Tensor, count: int) -> Tensor:
    """Along the first axis. torch's threads would keep spinning on the kernel's cores."""
    shape = (count * len(values), *values.shape[1:])
    if not values.is_cpu:
        return values[None].repeat_interleave(count, 0).view(shape)
    return torch.from_numpy(values.numpy()[None].repeat(count, 0).reshape(shape))


def _packed(flags: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Bools [P, E, ...] as the words [P, E, W] that a kernel holds them in."""
    places = layout(shape).ravel()
    cells = np.zeros((*flags.shape[:2], places.max() // 64 * 64 + 64), bool)
    if (flags.dtype, flags.shape[2:]) != (torch.bool, shape[2:]):
        return flags  # which is then refused
    cells[..., places] = flags.flatten(2).numpy()
    return torch.from_numpy(np.packbits(cells, -1, bitorder="little").view(np.int64))


def _unpacked(words: Tensor, shape: tuple[int, ...]) -> Tensor:
    cells = np.unpackbits(words.cpu().numpy().view(np.uint8), -1, bitorder="little").view(bool)
    return torch.from_numpy(cells.take(layout(shape)[0, 0], -1)).to(words.device)


def first_state(game: Game, courses: Courses) -> State:
    """Of one individual. `reset` runs on the CPU, as the trace did."""
    first = game.reset(courses := courses.to(torch.device("cpu")), 1)
    if first.steps.any():
        raise Unsupported(f"{defined_at(game.reset)} must start `steps` at 0")
    return dataclasses.replace(first, courses=courses)


class Episodes(ABC):
    """They are numbered p * E + e, and every individual's begin as the `first_state`."""

    work_a_call: int  # multiply-adds: a short while, so that Ctrl-C is heard
    busy_episodes: int  # a step takes as long for fewer

    def __init__(
        self, game: Game, step: Step, device: torch.device, policy: Policy, first: State
    ) -> None:
        self.game, self._step, self._first, courses = game, step, first, first.courses
        self.step_cost, self.integers, self._courses = step.cost, step.integers, courses.to(device)
        self.count, self.course_count = len(policy) * len(courses), len(courses)
        self._bits = {column.name: column.bits for column in step.columns if column.bits}
        firsts = self._first.tensors()
        firsts |= {name: _packed(firsts[name], shape) for name, shape in self._bits.items()}
        self.fields = {k: _copies(v.detach().to(device), len(policy)) for k, v in firsts.items()}
        given = {**self.fields, SEEDS: courses.seeds}
        if SCRIPT in step.tables:
            given |= _with_rows(SCRIPT, courses.script.int())
        remembered = policy.network.memory if isinstance(policy, Population) else 0
        self.memory = given[MEMORY] = _copies(
            torch.zeros(1, len(courses), remembered, device=device), len(policy)
        )
        if isinstance(policy, Population):
            given[GENES] = genomes = policy.genomes.detach().to(device, torch.float32)
            given |= _with_rows(TERMS, step.look_up.terms(genomes)) if step.look_up else {}
        if isinstance(policy, Actions):
            listed = policy.actions.flatten(1).to(getattr(torch, listed_dtype(game)))
            given |= _with_rows(LISTED, listed)
        given |= {k: torch.from_numpy(v) for k, v in step.tables.items() if v is not None}
        for column in step.columns:
            if column.name not in given:  # such as FAULT
                shape = (len(policy), len(courses), column.size)
                zeros = torch.zeros(shape, dtype=getattr(torch, column.dtype), device=device)
                given[column.name] = zeros.squeeze(-1)
        self._faults = given.get(FAULT)
        self.columns = [given[column.name].to(device).contiguous() for column in step.columns]
        self.tables = [given[name].to(device).contiguous() for name in step.tables]
        self._check_shapes(len(policy))

    def _check_shapes(self, individuals: int) -> None:
        """A kernel trusts them."""
        rows = {"episode": self.count, "course": self.course_count, "individual": individuals}
        for column, tensor in zip(self._step.columns, self.columns, strict=True):
            expected = (getattr(torch, column.dtype), rows[column.owner] * column.size)
            if (tensor.dtype, tensor.numel()) != expected:
                raise BadInput(
                    f"{self.game.name}'s `{column.name}` must have the same dtype and the same "
                    f"size, {column.size}, in every episode"
                )
            if column.in_place and tensor.numel() >= 2**31:
                raise Unsupported(f"so many episodes have over 2**31 numbers in `{column.name}`")

    def check_for_endless_loops(self, episodes: Any = slice(None)) -> None:
        """One is the end of the run, since the tensor engine would fare no better."""
        codes = [] if self._faults is None else self._faults.view(-1)[episodes].unique().tolist()
        for fault in (self._step.faults[code - 1] for code in codes if code):
            if ENDLESS in fault:
                raise BrokenContract(fault)

    def affordable_steps(self, living: int) -> int:
        return max(1, self.work_a_call // (self.step_cost * max(living, self.busy_episodes)))

    @abstractmethod
    def advance(self, start: int, stop: int, record: bool = False) -> Tensor:
        """Play the living from step `start` to `stop`. It can record the actions [T, P, E, ...]."""

    def state(self, time: int, copied: bool = True) -> Any:
        """Their state, or BadInput if the game has made a mistake in one of them."""
        fields: dict[str, Any] = {k: _copies(v, 1) if copied else v for k, v in self.fields.items()}
        fields |= {name: _unpacked(fields[name], shape) for name, shape in self._bits.items()}
        state = dataclasses.replace(self._first, time=time, courses=self._courses, **fields)
        if self._faults is None or not (faulty := self._faults > 0).any():
            return state
        self.check_for_endless_loops()
        step, first = state.steps[faulty].min(0)
        fault = self._step.faults[int(self._faults[faulty][first]) - 1]
        if fault == NOT_FINITE:
            raise mistakes.not_finite(self.game, state, int(step) - 1)
        if fault == UNKNOWN_CAUSE:
            raise mistakes.unknown_cause(self.game, int(state.cause[faulty][first]), int(step))
        raise BadInput(f"{fault}, at step {int(step):,}")
