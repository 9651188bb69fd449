"""Tracing `observe`, the network, `act` and `step`, and joining them into one Step."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from flappy.checks.errors import Unsupported
from flappy.checks.lines import defined_at
from flappy.compiler import networks
from flappy.compiler.rows import OneCourse, row_entry, row_reader
from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import schedule
from flappy.compiler.scalar.program import (
    F32,
    I32,
    I64,
    MAX_OPERATIONS,
    Program,
    TooLarge,
    Value,
    held_as,
    needed_by,
)
from flappy.compiler.step import (
    FAULT,
    LISTED,
    NOT_FINITE,
    SCRIPT,
    SEEDS,
    TERMS,
    UNKNOWN_CAUSE,
    Column,
    Step,
    listed_dtype,
)
from flappy.compiler.tracing.modes import traced_call
from flappy.compiler.tracing.numbers import Number, as_in_python, on_numbers
from flappy.compiler.tracing.paths import Results, every_path
from flappy.compiler.tracing.refusals import refusal, too_large
from flappy.compiler.tracing.trace import Trace, Values, dtype_name
from flappy.games import ALIVE, WON, Courses, Game, State
from flappy.games.actions import action_dtype, action_shape
from flappy.games.courses import UNSCRIPTED
from flappy.games.interfaces import LookUp, Piloted, Tabulated, offered, required
from flappy.games.senses import sensed
from flappy.models import Actions, Pilot, Policy, Population


class Chooser(Protocol):
    """Takes over what chance decides in a step, as a proof does."""

    def courses(self, trace: Trace, courses: Courses) -> Courses:
        """What the game gets as `state.courses`."""

    def action(self, seen: Values, logits: Values, action: Values) -> Values:
        """What `step` gets in place of the network's action."""


def trace_step(
    game: Game, policy: Policy, horizon: int, look_ups: bool = False, chooser: Chooser | None = None
) -> Step:
    """The step of this game under policies like this one, or Unsupported with the reason.

    It holds for `horizon` steps. With `look_ups`, a game's own tables stand in for the network.
    """
    look_up = None
    if look_ups and isinstance(policy, Population) and offered(game, Tabulated):
        with suppress(Unsupported):
            look_up = offered(game, Tabulated).look_up(policy.network)
    try:
        return _StepTracer(game, policy, horizon, look_up, chooser).step()
    except TooLarge:
        raise too_large(defined_at(game.step)) from None


def _advice(game: Game, pilot: str, state: State) -> Tensor:
    return required(game, Piloted).advise(pilot, state)


class _StepTracer:
    def __init__(
        self,
        game: Game,
        policy: Policy,
        horizon: int,
        look_up: LookUp | None,
        chooser: Chooser | None,
    ) -> None:
        self._look_up, self._chooser = look_up, chooser
        self._game, self._policy, self._program = game, policy, Program()
        self._first = game.reset(Courses.test(1), 1)
        self._faults: list[tuple[str, Value, Sequence[schedule.Literal]]] = []
        self._fields: dict[str, Values] = {}
        self._remembered: dict[Any, Value] = {}  # the new values of the network's memory
        self._columns = [Column(SEEDS, I64, 1, "course"), Column(f"{SCRIPT} row", I32, 2, "course")]
        for name, tensor in self._first.tensors().items():
            column = Column(name, dtype_name(tensor.dtype), tensor.numel())
            if column.size > MAX_OPERATIONS:
                raise TooLarge
            bounds = (0, horizon) if name == "steps" else None
            inputs = [
                self._program.input((name, i), column.dtype, bounds) for i in range(column.size)
            ]
            self._fields[name] = np.array(inputs, object).reshape(tensor.shape)
            self._columns.append(column)
        # Only the living have a lane, and each has its own course to itself.
        self._fields["cause"][...] = self._program.integer(ALIVE)
        self._fields["course"][...] = self._program.integer(0)
        self._time: Value = self._fields["steps"].item()
        if {self._first.steps.dtype, self._first.cause.dtype} != {torch.int32}:
            instead = "build the state with `State.start`"
            raise refusal("must make `steps` and `cause` int32", instead, defined_at(game.reset))

    def step(self) -> Step:
        action = self._action()
        new: dict[Any, Value] = every_path(
            self._program, lambda trace: self._stepped(trace, action)
        )
        if new["steps", 0] is not a.add(self._time, 1):
            does, instead = "must add 1 to `steps`", "return `state.advanced(...)`"
            raise refusal(does, instead, defined_at(self._game.step))
        updates = {
            (name, i): value
            for (name, i), value in new.items()
            if name != "course" and value is not self._fields[name].flat[i]
        }
        updates |= self._remembered
        updates |= self._stopping_at_faults(new["cause", 0], [*action.flat, *updates.values()])

        values = needed_by([*action.flat, *updates.values()])
        used = {v.detail[0] for v in values if v.op in ("input", "load")}
        used |= {name for name, _ in updates} | {networks.GENES}
        tables = {SCRIPT: None, LISTED: None, TERMS: None, **self._program.tables}
        # Memory holds each as its column's type, however small its range has turned out.
        types = {column.name: held_as(column.dtype) for column in self._columns} | {FAULT: I32}
        updates = {key: a.convert(value, types[key[0]]) for key, value in updates.items()}
        step = Step(
            [column for column in [Column(FAULT, I32), *self._columns] if column.name in used],
            {name: table for name, table in tables.items() if name in used},
            updates,
            tuple(a.unary("bits", x, I32) if x.is_float else a.cast(x, I32) for x in action.flat),
            [words for words, *_ in self._faults],
            self._look_up,
            self._program.logs,
        )
        if step.operations > MAX_OPERATIONS:
            raise TooLarge
        return step

    def _action(self) -> Values:
        """[1, 1, *action_shape]."""
        game, policy = self._game, self._policy
        if isinstance(policy, Actions):
            self._columns.append(Column(f"{LISTED} row", I32, 2, "individual"))
            if game.action_bounds:
                first, own = a.mul(self._time, game.logits), range(game.logits)
                return np.array([[[row_entry(LISTED, F32, a.add(first, i), 0) for i in own]]])
            action = row_entry(LISTED, listed_dtype(game), self._time, 0)
            return np.array([[a.clamp(action, 0, len(game.actions) - 1)]])
        if isinstance(policy, Pilot):
            advice = functools.partial(_advice, game, policy.name)
            return self._called(lambda: advice, action_shape(game), action_dtype(game))
        if self._look_up:
            self._columns.append(Column(f"{TERMS} row", I32, 2, "individual"))
            return self._acted(self._looked_up(self._look_up))

        seen = self._called(lambda: game.observe, game.observation_shape, torch.float32)
        doubtful = [value for value in dict.fromkeys(seen.flat) if not value.is_finite]
        if doubtful:  # 0 times infinity is NaN
            zero = a.mul(doubtful[0], 0)
            for value in doubtful[1:]:
                zero = a.multiply_add(value, 0, zero)
            self._faults.append((NOT_FINITE, a.is_nan(zero), ()))
        network = policy.network
        if network.noise:
            noisy = functools.partial(sensed, network)
            seen = self._called(lambda: noisy, game.observation_shape, torch.float32, seen)
        self._columns.append(Column(networks.MEMORY, F32, network.memory))
        self._columns.append(Column(networks.GENES, F32, network.size, "individual"))
        found = every_path(
            self._program, lambda trace: dict(enumerate(networks.decision(trace, network, seen)))
        )
        logits, memory = np.split(np.array(list(found.values())), [network.outputs])
        self._remembered = {(networks.MEMORY, i): value for i, value in enumerate(memory)}
        acted = self._acted(logits[None, None])
        return self._chooser.action(seen, logits, acted) if self._chooser else acted

    def _acted(self, logits: Values) -> Values:
        game = self._game
        return self._called(lambda: game.act, action_shape(game), action_dtype(game), logits)

    def _looked_up(self, look_up: LookUp) -> Values:
        def run(trace: Trace) -> Results:
            state, term = self._state(trace), row_reader(trace, TERMS, F32, 0)
            logits = traced_call(trace, lambda: look_up.logits, state, term)
            return dict(enumerate(trace.read(logits).flat))

        return np.array([[list(every_path(self._program, run).values())]])

    def _called(
        self, find: Callable[[], Callable], shape: tuple, dtype: torch.dtype, *logits: Values
    ) -> Values:
        """`find()(state, *logits)`, which gives an observation or an action [1, 1, *shape]."""

        def run(trace: Trace) -> Results:
            given = [self._state(trace), *(trace.tensor(x, torch.float32) for x in logits)]
            return dict(enumerate(trace.read(traced_call(trace, find, *given), dtype).flat))

        values = list(every_path(self._program, run).values())
        if len(values) != math.prod(shape):
            raise Unsupported(f"{defined_at(find())} must return {['P', 'E', *shape]}")
        return np.array(values).reshape(1, 1, *shape)

    def _stepped(self, trace: Trace, action: Values) -> Results:
        before, taken = self._state(trace), trace.tensor(action, action_dtype(self._game))
        after = traced_call(trace, lambda: self._game.step, before, taken)
        results: Results = {}
        for field in dataclasses.fields(before)[2:]:  # after `time` and `courses`
            old, new = getattr(before, field.name), getattr(after, field.name)
            self._check_field(field.name, old, new)
            if isinstance(old, Tensor):
                results |= {(field.name, i): value for i, value in enumerate(trace.read(new).flat)}
        return results

    def _check_field(self, name: str, old: Any, new: Any) -> None:
        line = defined_at(self._game.step)
        if not isinstance(old, Tensor):
            if new is not old or not isinstance(old, int | float | str | None):
                raise refusal(f"keeps `{name}` outside a tensor", "make it a tensor [P, E]", line)
        elif not isinstance(new, Tensor) or (new.dtype, new.shape) != (old.dtype, old.shape):
            instead = f"keep it {old.dtype}, as `reset` made it and as `state.advanced` does"
            raise refusal(f"changes the dtype or the shape of `{name}`", instead, line)

    def _state(self, trace: Trace) -> State:
        seed = self._program.input((SEEDS, 0), I64, (0, 2**63 - 1))
        seeds = trace.tensor(np.array([seed]), torch.int64)
        fields: dict[str, Any] = {
            name: trace.tensor(values, getattr(self._first, name).dtype)
            for name, values in self._fields.items()
        }
        trace.stand_ins[on_numbers] = as_in_python
        fields["time"] = Number.of(trace.tensor(np.array(self._time), torch.int64))
        fields["courses"] = OneCourse(
            seeds, torch.full((1, 1), UNSCRIPTED), row_reader(trace, SCRIPT, I32, UNSCRIPTED)
        )
        if self._chooser:
            fields["courses"] = self._chooser.courses(trace, fields["courses"])
        return dataclasses.replace(self._first, **fields)

    def _stopping_at_faults(self, cause: Value, results: list[Value]) -> dict[Any, Value]:
        """An episode with a fault ends there, and the FAULT column says which came first."""
        needs = schedule.when_needed(results)
        checks = [value for value in needed_by(results) if value.op == "checked"]
        self._faults += [(check.detail, check.args[1], needs[check]) for check in checks]
        known = a.bitwise_and(a.at_most(WON, cause), a.at_most(cause, len(self._game.causes)))
        self._faults.append((UNKNOWN_CAUSE, a.logical_not(known), ()))
        code = self._program.integer(0)
        for number, (_, bad, literals) in reversed(list(enumerate(self._faults, 1))):
            flagged = a.select(bad, number, code)
            for condition, holds in reversed(literals):  # so that rare work stays rare
                flagged = a.select(condition, *((flagged, code) if holds else (code, flagged)))
            code = flagged
        if code.is_always(0):
            return {("cause", 0): cause}
        goes_on = a.bitwise_or(a.equal(code, 0), a.logical_not(known))
        return {("cause", 0): a.select(goes_on, cause, 1), (FAULT, 0): code}
