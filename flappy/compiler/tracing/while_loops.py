"""Tracing a loop that ends by a value, such as `while mask.any():`.

When Python asks whether to go on, the tracer takes over. It runs the source of one round, with
variables in place of the tensors that the loop changes. Then it gives the loop's results to the
waiting function under their names, and answers that the loop is over.
"""

import ast
import ctypes
import functools
import operator
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from flappy.compiler.tracing import carrying
from flappy.compiler.tracing.loop_source import PARENT, Advance, Exit, SourceLoop, compiled
from flappy.compiler.tracing.numbers import Number
from flappy.compiler.tracing.refusals import refusal

Names = dict[str, Any]

_TRIES = 4  # at a round that ends with the dtypes and shapes that it began with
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


def take_over(loop: SourceLoop, frame: FrameType, asked: tuple[Tensor, ...]) -> bool | None:
    """Trace all the rounds that are left, and give the answer with which Python leaves the loop.

    Returns None if the loop is left to Python, as it is when the tensors `asked` about are known.
    """
    outside = {**frame.f_globals, **frame.f_locals, PARENT: loop.code}
    if loop.obstacle and loop.numbers:
        return None
    run, answers = _Round(loop, outside), list[bool]()
    if not _follows(run.most_rounds is not None and run.most_rounds <= _FEW_ROUNDS, *asked):
        return None
    if loop.obstacle:
        raise refusal(f"has a loop that {loop.obstacle}", "make it a plain `while mask.any():`")
    goes_on = ~_tensor(run.truth(loop.round[-1].test, outside, answers))  # type: ignore[union-attr]

    known = {name: outside[name] for name in sorted(run.changed) if name in outside}
    in_place = [name for name in known if name in loop.written and _is_a_tensor(known[name])]
    # A Python number is taken for a constant until a round has changed it.
    firsts = {name: _copy(value) for name, value in known.items() if isinstance(value, Tensor)}
    for _ in range(_TRIES):
        counter, *variables = _begin(goes_on, [known[name] for name in in_place], *firsts.values())
        inside = _named_like(firsts, variables)
        inside |= {name: known[name].copy_(inside[name]) for name in in_place}
        again, lasts = run(Number.of(counter), inside)
        if not (widened := _widened(firsts, lasts, known, loop.read_later)):
            break
        _abandon(goes_on)
        firsts |= widened
    else:
        raise refusal("changes a dtype or a shape in every round of its loop", "keep them fixed")

    wanted = [name in loop.read_later or name in in_place for name in firsts]
    ends = [lasts[name].to(first.dtype).expand(first.shape) for name, first in firsts.items()]
    results = _named_like(firsts, _end(again, run.most_rounds, wanted, *ends))
    for name in in_place:
        known[name].copy_(results.pop(name))
    _assign(frame, {name: value for name, value in results.items() if name in loop.read_later})
    return answers[0]


class _Round:
    def __init__(self, loop: SourceLoop, outside: Names) -> None:
        self._parts, self._outside, self._file = loop.round, outside, loop.code.co_filename
        self.changed, self.most_rounds = loop.assigned | loop.written, None
        self._advance = next((part for part in loop.round if isinstance(part, Advance)), None)
        if self._advance and loop.numbers:
            numbers = self._value(loop.numbers, outside)
            self._numbers = numbers[numbers.index(outside[self._advance.target]) :]
            self.most_rounds = len(self._numbers) - (self._advance is loop.round[0])

    def __call__(self, counter: Any, inside: Names) -> tuple[Tensor, Names]:
        """Whether another round follows, and what the names that it changes then hold."""
        names, outside = self._outside | inside, self._outside.items()
        sizes = [
            (value, len(value)) for _, value in outside if isinstance(value, list | dict | set)
        ]
        if self._advance:
            names[self._advance.target] = counter * self._numbers.step + self._numbers.start
        exits: list[tuple[Tensor, Names]] = []
        for part in self._parts:
            if isinstance(part, ast.stmt):
                exec(compiled(part, self._file), names)
                continue
            if isinstance(part, Exit):
                ends = self.truth(part.test, names, [])
            else:
                ends = part is not self._parts[0] and counter >= len(self._numbers) - 1
            if ends is not False or part is self._parts[-1]:
                held = {name: _copy(names[name]) for name in sorted(self.changed & names.keys())}
                exits.append((_tensor(ends), held))
            if isinstance(part, Advance):
                names[part.target] = (counter + 1) * self._numbers.step + self._numbers.start
        if any(len(value) != size for value, size in sizes):
            raise refusal("has a loop that adds to a list or a dict", "keep the values in a tensor")

        over, lasts = exits.pop()
        for ends, earlier in reversed(exits):
            over = over | ends
            for name in sorted(inside.keys() & earlier.keys()):
                old, new = _tensor(earlier[name]), _tensor(lasts[name])
                lasts |= _named_like({name: new}, [torch.where(ends, old, new)])
        return ~over, lasts

    def truth(self, test: ast.expr, names: Names, answers: list[bool], wanted: bool = True) -> Any:
        """A bool or a bool tensor. `answers` gains what each tensor must be to make it `wanted`."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                truth = self.truth(operand, names, answers, not wanted)
                return ~truth if isinstance(truth, Tensor) else not truth
            case ast.BoolOp(op, parts):
                decisive, truths = isinstance(op, ast.Or), []
                for part in parts:
                    truths.append(self.truth(part, names, answers, wanted))
                    if truths[-1] is decisive:
                        break
                return functools.reduce(operator.or_ if decisive else operator.and_, truths)
            case ast.Call(ast.Name("bool"), [inner]) | ast.Call(ast.Attribute(inner, "item")):
                return self.truth(inner, names, answers, wanted)
            case ast.Call(ast.Attribute(owner, "equal"), args):
                x, y = (self._value(arg, names) for arg in [owner, *args][-2:])
                value = x.shape == y.shape and (x == y).all()
            case _:
                value = self._value(test, names)
        if not isinstance(value, Tensor):
            return bool(value)
        answers.append(wanted)
        return value.view(()).bool()

    def _value(self, expression: ast.expr, names: Names) -> Any:
        return eval(compiled(expression, self._file), names)


def _is_a_tensor(value: Any) -> bool:
    """And not a Number, which stands for one of Python's."""
    return isinstance(value, Tensor) and not isinstance(value, Number)


def _tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return Number.of(torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None))


def _copy(value: Any) -> Any:
    return value.clone() if _is_a_tensor(value) else value


def _named_like(models: Names, tensors: list[Tensor]) -> Names:
    pairs = zip(models.items(), tensors, strict=True)
    return {name: t if _is_a_tensor(model) else Number.of(t) for (name, model), t in pairs}


def _widened(firsts: Names, lasts: Names, before: Names, read_later: set[str]) -> Names:
    """New first values for the names that a round has changed more than was thought."""
    widened: Names = {}
    for name, last in lasts.items():
        first = firsts.get(name, before.get(name))
        if name not in firsts and (
            _is_unchanged(first, last) or name not in {*before, *read_later}
        ):
            continue
        if not isinstance(last, Tensor | int | float):
            raise refusal(f"has a loop that changes `{name}`", "keep that in a tensor")
        last = lasts[name] = _tensor(last)
        first = torch.zeros_like(last) if first is None else _tensor(first)
        # A Python number takes the dtype of the tensor that it meets.
        becomes_a_tensor = _is_a_tensor(last) and not _is_a_tensor(first)
        dtype = last.dtype if becomes_a_tensor else torch.promote_types(first.dtype, last.dtype)
        form = dtype, torch.broadcast_shapes(first.shape, last.shape)
        if name not in firsts or becomes_a_tensor or form != (first.dtype, first.shape):
            widened |= _named_like({name: last}, [first.to(dtype).expand(form[1]).clone()])
    return widened


def _is_unchanged(first: Any, last: Any) -> bool:
    if isinstance(first, tuple | list) and type(first) is type(last) and len(first) == len(last):
        return all(map(_is_unchanged, first, last))
    is_plain = type(first) is type(last) and isinstance(first, int | float | str)
    return first is last or (is_plain and first == last)


def _assign(frame: FrameType, values: Names) -> None:
    """Set a running function's variables, as a debugger does."""
    frame.f_locals.update(values)
    if sys.version_info < (3, 13):
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
