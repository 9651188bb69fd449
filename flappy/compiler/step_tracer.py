"""Tracing `observe`, the network, `act` and `step`, and joining them into one Step."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

import torch
from torch import Tensor

from flappy.compiler.fields import Fields
from flappy.compiler.rows import OneCourse, row_entry, row_reader
from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import schedule
from flappy.compiler.scalar.listing import everything_in
from flappy.compiler.scalar.lookup import constant_tables
from flappy.compiler.scalar.program import (
    F32,
    GENES,
    I32,
    I64,
    MAX_OPERATIONS,
    MAX_TENSOR_OPERATIONS,
    Program,
    TooLarge,
    Value,
    needed_by,
)
from flappy.compiler.step import (
    FAULT,
    LISTED,
    MEMORY,
    NOT_FINITE,
    SCRIPT,
    SEEDS,
    TERMS,
    UNKNOWN_CAUSE,
    Column,
    Step,
    listed_dtype,
)
from flappy.compiler.tracing.lazy import reduced
from flappy.compiler.tracing.modes import traced_call
from flappy.compiler.tracing.numbers import Number
from flappy.compiler.tracing.paths import Results, every_path
from flappy.compiler.tracing.reductions import DOT
from flappy.compiler.tracing.refusals import check_size, refusal, too_large
from flappy.compiler.tracing.trace import Trace, dtype_name
from flappy.compiler.tracing.traced import Traced, Values
from flappy.errors import Unsupported
from flappy.games import ALIVE, WON, Courses, Game, State
from flappy.games.actions import action_dtype, action_shape, all_logits, decide, seen_shape
from flappy.games.courses import UNSCRIPTED
from flappy.games.interfaces import LookUp, Piloted, Tabulated, offered, required
from flappy.games.senses import sensed
from flappy.games.sides import sides
from flappy.networks import Actions, Network, Pilot, Policy, Population
from flappy.plugins.lines import defined_at

# Tensors of up to so many numbers are unrolled; and if that makes too long a step, of the second.
_UNROLLED = (128, 16)
_LONG_STEP = 10_000  # operations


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

    def traced(program: Program) -> Step:
        try:
            return _StepTracer(program, game, policy, horizon, look_up, chooser).step()
        except Unsupported:
            if not program.has_short_loops:
                raise
        again = Program(program.unrolled)
        again.work, again.unrolls_short_loops = program.work, True
        return traced(again)

    with suppress(TooLarge):
        if (step := traced(Program(_UNROLLED[0]))).operations <= _LONG_STEP:
            return step
    program = Program(_UNROLLED[1])
    program.work = work = Counter({defined_at(game.step): 0})
    try:
        return traced(program)
    except TooLarge as error:
        raise too_large(error, max(filter(None, work), key=work.__getitem__)) from None


def _advice(game: Game, pilot: str, state: State) -> Tensor:
    return required(game, Piloted).advise(pilot, state)


class _StepTracer:
    def __init__(
        self,
        program: Program,
        game: Game,
        policy: Policy,
        horizon: int,
        look_up: LookUp | None,
        chooser: Chooser | None,
    ) -> None:
        self._look_up, self._chooser = look_up, chooser
        self._game, self._policy, self._program = game, policy, program
        self._first, self._fields = game.reset(Courses.test(1), 1), Fields(program)
        self._faults: list[tuple[str, Value, Sequence[schedule.Literal]]] = []
        check_size(max(map(Tensor.numel, self._first.tensors().values())), defined_at(game.reset))
        self._fields.add(Column(FAULT, I32), [1])
        self._seeds = self._fields.add(Column(SEEDS, I64, owner="course"), [1], (0, 2**63 - 1))
        self._add_row(SCRIPT, "course")
        self._state_fields = {
            name: self._fields.add(
                Column(name, dtype_name(tensor.dtype)),
                tensor.shape,
                (0, horizon) if name == "steps" else None,
            )
            for name, tensor in self._first.tensors().items()
        }
        # Only the living have a lane, and each has its own course to itself.
        self._state_fields["cause"] = Traced.of(program, [[program.integer(ALIVE)]])
        self._state_fields["course"] = Traced.of(program, [[program.integer(0)]])
        self._time = self._state_fields["steps"].item()
        if {self._first.steps.dtype, self._first.cause.dtype} != {torch.int32}:
            instead = "build the state with `State.start`"
            raise refusal("must make `steps` and `cause` int32", instead, defined_at(game.reset))

    def _add_row(self, table: str, owner: Any) -> None:
        self._fields.columns[f"{table} row"] = Column(f"{table} row", I32, 2, owner)

    def step(self) -> Step:
        program, fields, action = self._program, self._fields, self._action()
        new: dict[Any, Traced] = every_path(program, lambda trace: self._stepped(trace, action))
        if new["steps"].item() is not a.add(self._time, 1):
            does, instead = "must add 1 to `steps`", "return `state.advanced(...)`"
            raise refusal(does, instead, defined_at(self._game.step))
        for name in sorted(new.keys() - {"course", "cause"}, key=list(new).index):
            fields.write(name, new[name])
        taken = action.values().flat
        actions = tuple(a.unary("bits", x, I32) if x.is_float else a.cast(x, I32) for x in taken)
        self._stop_at_faults(new["cause"].item(), [*actions, *fields.results])

        fields.leave_in_place(results := [*actions, *fields.results])
        values = everything_in(results)
        used = {v.detail[0] for v in values if v.op in ("input", "load")} | {GENES}
        used |= {v.detail for v in values if v.op == "column"}
        used |= {*(name for name, _ in fields.updates), *fields.patches, *fields.rewrites}
        tables = {SCRIPT: None, LISTED: None, TERMS: None, **constant_tables(program)}
        step = Step(
            [column for name, column in fields.columns.items() if name in used],
            {name: table for name, table in tables.items() if name in used},
            fields.updates,
            fields.patches,
            fields.rewrites,
            actions,
            [words for words, *_ in self._faults],
            self._look_up,
            program.logs,
        )
        if program.tensor_operations > MAX_TENSOR_OPERATIONS:
            raise TooLarge(
                MAX_TENSOR_OPERATIONS, "operations on tensors", program.tensor_operations
            )
        if step.operations > MAX_OPERATIONS:
            raise TooLarge(MAX_OPERATIONS, "operations on single numbers", step.operations)
        return step

    def _action(self) -> Traced:
        """[1, 1, *action_shape]."""
        game, policy, program = self._game, self._policy, self._program
        if isinstance(policy, Actions):
            self._add_row(LISTED, "individual")
            count, dtype = math.prod(action_shape(game)), listed_dtype(game)
            places = (a.add(a.mul(self._time, count), i) for i in range(count))
            listed = [row_entry(LISTED, dtype, place, 0) for place in places]
            if not game.action_bounds:
                listed = [a.clamp(index, 0, len(game.actions) - 1) for index in listed]
            return Traced.of(program, listed).reshape([1, 1, *action_shape(game)])
        if isinstance(policy, Pilot):
            advice = functools.partial(_advice, game, policy.name)
            return self._called(lambda: advice, action_shape(game), action_dtype(game))
        if self._look_up:
            self._add_row(TERMS, "individual")
            return self._acted(self._looked_up(self._look_up))

        seen = self._called(lambda: game.observe, seen_shape(game), torch.float32).in_memory()
        self._faults.append((NOT_FINITE, _any_not_finite(seen), ()))
        if policy.network.noise or sides(game):
            senses = functools.partial(sensed, policy.network)
            seen = self._called(lambda: senses, policy.network.input_shape, torch.float32, seen)
        action = self._acted(logits := self._decided(policy.network, seen))
        if not self._chooser:
            return action
        given = seen.values(), logits.values().ravel(), action.values()
        return Traced.of(program, self._chooser.action(*given))

    def _decided(self, network: Network, seen: Traced) -> Traced:
        """The logits, from the network's own `forward`. Its new memory is noted as a field's."""
        memory = self._fields.add(Column(MEMORY, F32), [1, 1, network.memory])
        genes = self._fields.add(Column(GENES, F32, owner="individual"), [1, network.size])

        def run(trace: Trace) -> Results:
            trace.in_network, given = True, [seen, memory] if network.memory else [seen]
            genomes, *inputs = (trace.tensor(x, torch.float32) for x in (genes, *given))
            result = traced_call(trace, lambda: network.batched(genomes), *inputs)
            return dict(enumerate(map(trace.traced, result if network.memory else [result])))

        found = every_path(self._program, run)
        if network.memory:
            self._fields.write(MEMORY, found[1])
        return found[0].reshape([1, 1, network.outputs])

    def _acted(self, logits: Traced) -> Traced:
        game, logits = self._game, logits.reshape([1, 1, all_logits(self._game)])
        act = functools.partial(decide, game) if game.masked_choices or sides(game) else None
        return self._called(lambda: act or game.act, action_shape(game), action_dtype(game), logits)

    def _looked_up(self, look_up: LookUp) -> Traced:
        def run(trace: Trace) -> Results:
            state, term = self._state(trace), row_reader(trace, TERMS, F32, None)
            return {0: trace.traced(traced_call(trace, lambda: look_up.logits, state, term))}

        return every_path(self._program, run)[0].reshape([1, 1, -1])

    def _called(
        self, find: Callable[[], Callable], shape: tuple, dtype: torch.dtype, *logits: Traced
    ) -> Traced:
        """`find()(state, *logits)`, which gives an observation or an action [1, 1, *shape]."""

        def run(trace: Trace) -> Results:
            given = [self._state(trace), *(trace.tensor(x, torch.float32) for x in logits)]
            return {0: trace.traced(traced_call(trace, find, *given), dtype)}

        result = every_path(self._program, run)[0]
        if result.size != math.prod(shape):
            raise Unsupported(f"{defined_at(find())} must return {['P', 'E', *shape]}")
        return result.reshape([1, 1, *shape])

    def _stepped(self, trace: Trace, action: Traced) -> Results:
        before, taken = self._state(trace), trace.tensor(action, action_dtype(self._game))
        after = traced_call(trace, lambda: self._game.step, before, taken)
        results: Results = {}
        for field in dataclasses.fields(before)[2:]:  # after `time` and `courses`
            old, new = getattr(before, field.name), getattr(after, field.name)
            self._check_field(field.name, old, new)
            if isinstance(old, Tensor):
                results[field.name] = trace.traced(new)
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
        fields: dict[str, Any] = {
            name: trace.tensor(numbers, getattr(self._first, name).dtype)
            for name, numbers in self._state_fields.items()
        }
        fields["time"] = Number.of(trace.holding(self._time, torch.int64))
        seeds, script = trace.tensor(self._seeds, torch.int64), torch.full((1, 1), UNSCRIPTED)
        fields["courses"] = OneCourse(seeds, script, row_reader(trace, SCRIPT, I32, UNSCRIPTED))
        if self._chooser:
            fields["courses"] = self._chooser.courses(trace, fields["courses"])
        return dataclasses.replace(self._first, **fields)

    def _stop_at_faults(self, cause: Value, others: list[Value]) -> None:
        """An episode with a fault ends there, and the FAULT column says which came first."""
        needs = schedule.when_needed(results := [cause, *others])
        checks = [value for value in needed_by(results) if value.op == "checked"]
        faults: dict[tuple[str, Value], Sequence[schedule.Literal]] = {}
        for check in checks:  # a loop's results all have the same check
            earlier = faults.get(key := (check.detail, check.args[1]), needs[check])
            faults[key] = [literal for literal in earlier if literal in needs[check]]
        self._faults += [(*key, literals) for key, literals in faults.items()]
        known = a.bitwise_and(a.at_most(WON, cause), a.at_most(cause, len(self._game.causes)))
        self._faults.append((UNKNOWN_CAUSE, a.logical_not(known), ()))
        code = self._program.integer(0)
        for number, (_, bad, literals) in reversed(list(enumerate(self._faults, 1))):
            flagged = a.select(bad, number, code)
            for condition, holds in reversed(literals):  # so that rare work stays rare
                flagged = a.select(condition, *((flagged, code) if holds else (code, flagged)))
            code = flagged
        if not code.is_always(0):
            goes_on = a.bitwise_or(a.equal(code, 0), a.logical_not(known))
            cause, self._fields.updates[FAULT, 0] = a.select(goes_on, cause, 1), code
        self._fields.updates["cause", 0] = a.convert(cause, I32)


def _any_not_finite(seen: Traced) -> Value:
    """0 times infinity is NaN."""
    program, doubtful, array = seen.program, seen.reshape([-1]), seen.sources()[0].array
    if array.op == "array" or array.is_finite:
        values = dict.fromkeys(array.args if array.op == "array" else ())
        doubtful = Traced.of(program, [value for value in values if not value.is_finite])
    if not doubtful.size:
        return program.constant(False, "bool")
    zero = Traced.of(program, program.constant(0, F32))
    return a.is_nan(reduced(DOT, [doubtful, zero], 1).item())
