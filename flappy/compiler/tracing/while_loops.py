"""Tracing a loop that ends by a value, such as `while mask.any():`.

When Python asks whether to go on, the tracer takes over. It runs the source of one round, with
variables in place of the tensors that the loop changes. Then it gives the loop's results to the
waiting function under their names, and answers that the loop is over.

A first round may differ from the later ones, as when two names begin as one tensor. Python is then
left to run that round, and the tracer takes over at the next.
"""

import ast
import ctypes
import functools
import operator
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from flappy.compiler.tracing import carrying
from flappy.compiler.tracing.loop_source import (
    PARENT,
    Advance,
    Exit,
    SourceLoop,
    compiled,
    loop_asking_at,
)
from flappy.compiler.tracing.numbers import Number
from flappy.compiler.tracing.refusals import refusal
from flappy.games import State
from flappy.games.state import tensors_in

Names = dict[str, Any]

_TRIES = 4  # at finding which of Python's numbers a round changes
_MOST_LEFT_TO_PYTHON = 3  # rounds
_FEW_ROUNDS = 16  # of a `for` loop, which can also be traced as so many branches
STAND_INS: dict[Callable, Callable] = {}


def _seen_by_the_trace(stand_in: Callable) -> Callable:
    """A call that the log records, and for which the trace runs `stand_in(trace, *args)`."""

    @torch.overrides.wrap_torch_function(lambda *args: args)
    def call(*args: Any) -> Any:
        raise NotImplementedError("it is only ever traced")

    STAND_INS[call] = stand_in
    return call


_follows, _begin = _seen_by_the_trace(carrying.follows), _seen_by_the_trace(carrying.begin)
_abandon, _end = _seen_by_the_trace(carrying.abandon), _seen_by_the_trace(carrying.end)
_loses_a_write = _seen_by_the_trace(carrying.loses_a_write)


def _refused(
    does: str, instead: str = "see docs/compiler.md for the loops that compile"
) -> Exception:
    return refusal(f"has a loop that {does}", instead)


class LoopFollower:
    """Answers the questions by which loops end, in one run of a user's function."""

    def __init__(self) -> None:
        self._following: list[SourceLoop] = []
        self._answers: list[bool] = []  # for the further conditions of a test that is being left
        self._left_to_python = Counter[tuple[FrameType, int]]()

    def answer(self, frame: FrameType, asked: tuple[Tensor, ...]) -> bool | None:
        """To `bool(x)` or `torch.equal(x, y)`; or None, if that is for torch to answer."""
        if not (loop := loop_asking_at(frame)) or (loop.obstacle and loop.numbers):
            return None
        if self._answers:
            return self._answers.pop(0)
        if PARENT in frame.f_globals and self._following and loop is self._following[-1]:
            raise _refused("asks about a tensor in a way that can't be followed")
        run = _Round(loop, frame)
        if not _follows(run.most_rounds is not None and run.most_rounds <= _FEW_ROUNDS, *asked):
            return None
        if loop.obstacle:
            raise _refused(loop.obstacle)
        self._following.append(loop)
        goes_on, answers = run.first_question(asked)
        results = _all_rounds(run, goes_on)
        self._following.pop()
        if results is None:
            self._left_to_python[place := (frame, frame.f_lineno)] += 1
            if self._left_to_python[place] > _MOST_LEFT_TO_PYTHON:
                raise _refused("keeps changing a dtype or a shape, or writes into a view")
            return None
        _assign(frame, results)
        self._answers = answers[1:]
        return answers[0]


def _all_rounds(run: "_Round", goes_on: Tensor) -> Names | None:
    """What the loop leaves to later code; or None, if the next round is unlike those after it."""
    loop, known = run.loop, run.known
    in_place = [n for n in known if n not in loop.assigned and _is_a_tensor(known[n])]
    # A Python number is taken for a constant until a round has changed it.
    firsts = {name: _copy(value) for name, value in known.items() if isinstance(value, Tensor)}
    for _ in range(_TRIES):
        counter, *variables = _begin(goes_on, [known[name] for name in in_place], *firsts.values())
        inside = _named_like(firsts, variables)
        inside |= {name: known[name].copy_(inside[name]) for name in in_place}
        again, lasts, names = run(Number.of(counter), inside)
        tensors = [name for name in firsts if _is_a_tensor(firsts[name])]
        is_steady = all(_form(firsts[name]) == _form(lasts[name]) for name in tensors) and not any(
            _loses_a_write(*([each[n] for n in tensors] for each in (held, inside)), run.others)
            for held in (run.outside | firsts | known, names)
        )
        if is_steady and not (numbers := _changed_numbers(firsts, lasts, known)):
            break
        _abandon(goes_on)
        for name in in_place:
            known[name].copy_(firsts[name])
        if not is_steady:
            return None
        firsts |= numbers
    else:
        raise _refused("keeps changing the type of a number")

    wanted = [name in loop.read_later or name in in_place for name in firsts]
    ends = (_tensor(lasts[name]).to(first.dtype) for name, first in firsts.items())
    results = _named_like(firsts, _end(again, run.most_rounds, wanted, *ends))
    for name in in_place:
        known[name].copy_(results.pop(name))
    return {name: value for name, value in results.items() if name in loop.read_later}


class _Round:
    def __init__(self, loop: SourceLoop, frame: FrameType) -> None:
        self.loop, own = loop, dict(frame.f_locals)
        self.outside = {**frame.f_globals, **own, PARENT: loop.code}
        self.known = {name: own[name] for name in sorted(loop.carried & own.keys())}
        self._held = {name: self.outside.get(name) for name in sorted(loop.named | loop.read_later)}
        self._advance = next((part for part in loop.round if isinstance(part, Advance)), None)
        self.most_rounds = None
        if self._advance and loop.numbers:
            self._target = ast.unparse(self._advance.target)
            numbers = self._value(loop.numbers, self.outside)
            self._numbers = numbers[numbers.index(own[self._target]) :]
            self.most_rounds = len(self._numbers) - (self._advance is loop.round[0])

    @property
    def others(self) -> list[Tensor]:
        """The tensors that the loop or later code may read, and that it doesn't name as changed."""
        held = [
            value
            for name, value in self._held.items()
            if name not in self.loop.carried | self.loop.assigned
        ]
        return tensors_in([[*v.tensors().values()] if isinstance(v, State) else v for v in held])

    def first_question(self, asked: tuple[Tensor, ...]) -> tuple[Tensor, list[bool]]:
        """Whether there is a first round; and the answers with which Python leaves the loop."""
        for name, value in self._held.items():
            changes_unseen = name in self.known and not isinstance(value, Tensor | int | float)
            if (changes_unseen and name not in self.loop.assigned) or isinstance(value, Iterator):
                raise _refused(f"changes `{name}`", "keep that in a tensor")
            if name in self.loop.carried & self.loop.shared and not _is_a_tensor(value):
                raise _refused(f"changes `{name}`, which another function uses")
        assert isinstance(self.loop.round[-1], Exit)
        _, conditions, needs_all = self.loop.round[-1]
        if len(conditions) == 1:  # it is not worked out again, since that may change something
            truth = (asked[0] if len(asked) == 1 else _equal(*asked)).view(()).bool()
            return truth != conditions[0][1], [conditions[0][1]]
        ends = self._endings(self.loop.round[-1], self.outside)
        asking = next(
            n for n, end in enumerate(ends) if isinstance(end, Tensor) and _follows(False, end)
        )
        if needs_all and not all(isinstance(end, Tensor) for end in ends[asking:]):
            raise _refused("asks about a number after a tensor", "ask about the number first")
        answers = [value for _, value in conditions[asking : None if needs_all else asking + 1]]
        return ~_joined(ends, needs_all), answers

    def __call__(self, counter: Any, inside: Names) -> tuple[Tensor, Names, Names]:
        """Whether another round follows, what the loop's names hold if not, and all the names."""
        names, parts = self.outside | inside, self.loop.round
        containers = [v for v in self._held.values() if isinstance(v, list | dict | set)]
        contents = [*map(_identities, containers)]
        if self._advance:
            names[self._target] = counter * self._numbers.step + self._numbers.start
        exits: list[tuple[Tensor, Names]] = []
        for part in parts:
            if isinstance(part, ast.stmt):
                exec(compiled(part, self.loop.code.co_filename), names)
                continue
            if isinstance(part, Exit):
                ends = _joined(self._endings(part, names), part.needs_all)
            else:
                ends = part is not parts[0] and counter >= len(self._numbers) - 1
            if ends is not False or part is parts[-1]:
                held = {
                    name: _copy(names[name]) for name in sorted(self.loop.carried & names.keys())
                }
                exits.append((_tensor(ends), held))
            if isinstance(part, Advance):
                names[self._target] = (counter + 1) * self._numbers.step + self._numbers.start
        if contents != [*map(_identities, containers)]:
            raise _refused("changes a list or a dict", "keep the values in a tensor")

        over, lasts = exits.pop()
        for ends, earlier in reversed(exits):
            over = over | ends
            for name in sorted(inside.keys() & earlier.keys()):
                old, new = _tensor(earlier[name]), _tensor(lasts[name])
                lasts |= _named_like({name: new}, [torch.where(ends, old, new)])
        return ~over, lasts, names

    def _endings(self, test: Exit, names: Names) -> list[Any]:
        """Whether each condition is for ending, as far as Python would go."""
        ends: list[Any] = []
        for condition, wanted in test.conditions:
            match condition:
                case ast.Call(ast.Attribute(owner, "equal"), args):
                    value = _equal(*(self._value(arg, names) for arg in [owner, *args][-2:]))
                case _:
                    value = self._value(condition, names)
            ends.append(
                (value.view(()).bool() if isinstance(value, Tensor) else bool(value)) == wanted
            )
            if ends[-1] is (not test.needs_all):
                break
        return ends

    def _value(self, expression: ast.expr, names: Names) -> Any:
        return eval(compiled(expression, self.loop.code.co_filename), names)


def _joined(ends: list[Any], needs_all: bool) -> Any:
    return functools.reduce(operator.and_ if needs_all else operator.or_, ends)


def _equal(x: Tensor, y: Tensor) -> Tensor:
    return (x == y).all() if x.shape == y.shape else torch.tensor(False)


def _identities(container: list | dict | set) -> list[int]:
    return [*map(id, container.values() if isinstance(container, dict) else container)]


def _is_a_tensor(value: Any) -> bool:
    """And not a Number, which stands for one of Python's."""
    return isinstance(value, Tensor) and not isinstance(value, Number)


def _form(value: Any) -> Any:
    return _is_a_tensor(value) and (value.dtype, value.shape)


def _tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return Number.of(torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None))


def _copy(value: Any) -> Any:
    return value.clone() if _is_a_tensor(value) else value


def _named_like(models: Names, tensors: list[Tensor]) -> Names:
    pairs = zip(models.items(), tensors, strict=True)
    return {name: t if _is_a_tensor(model) else Number.of(t) for (name, model), t in pairs}


def _changed_numbers(firsts: Names, lasts: Names, before: Names) -> Names:
    """New first values for Python's numbers that a round has changed, and for new names."""
    changed: Names = {}
    for name, last in lasts.items():
        first = firsts.get(name, before.get(name))
        is_constant = not isinstance(last, Tensor) and (type(first), first) == (type(last), last)
        if _is_a_tensor(first) or (name not in firsts and (first is last or is_constant)):
            continue
        if not isinstance(last, Tensor | int | float) or not isinstance(
            first, Tensor | int | float | None
        ):
            raise _refused(f"changes `{name}`", "keep that in a tensor")
        last = _tensor(last)
        first = torch.zeros_like(last) if first is None else _tensor(first)
        # A Python number takes the dtype of the tensor that it meets.
        dtype = last.dtype if _is_a_tensor(last) else torch.promote_types(first.dtype, last.dtype)
        if name not in firsts or _is_a_tensor(last) or dtype != first.dtype:
            changed |= _named_like({name: last}, [first.to(dtype).expand(last.shape).clone()])
    return changed


def _assign(frame: FrameType, values: Names) -> None:
    """Set a running function's variables, as a debugger does."""
    frame.f_locals.update(values)
    if sys.version_info < (3, 13):
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
