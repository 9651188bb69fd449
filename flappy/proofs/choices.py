"""What chance decides in a step, traced as inputs: each draw, and the action at a near tie.

Each time that a draw is read it may be anything, whatever its number. That covers every course. It
also covers some games that no course gives, if the rules read one draw in several steps.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import signs
from flappy.compiler.scalar.division import remainder
from flappy.compiler.scalar.program import F32, I32, Value
from flappy.compiler.tracing.lazy import mapped
from flappy.compiler.tracing.trace import Trace, unseen
from flappy.compiler.tracing.traced import Values
from flappy.errors import Unsupported
from flappy.games import Courses
from flappy.games.courses import Whole

MARGIN = "proof.margin"  # a column
A_TIE = -(2**31)  # in place of a draw's number
_MOST_OPTIONS = 2**30  # more than any search can hold


class Choice(NamedTuple):
    pick: Value  # an input: 1 + the option that is taken, or 0 while none is
    options: Value
    counter: Value  # the draw's number, or A_TIE


class Choices:
    """The compiler's `Chooser`. `found` is in the order in which the step comes to them."""

    def __init__(self, follow_ties: bool) -> None:
        self._follow_ties = follow_ties
        self.found: dict[tuple[Value, ...], Choice] = {}

    def courses(self, trace: Trace, courses: Courses) -> Courses:
        @unseen()
        def draw(trace: Trace, *given: Tensor) -> Tensor:
            values = (trace.traced(tensor, torch.int64) for tensor in given)
            return trace.tensor(mapped(self._drawn, *values), torch.int64)

        trace.stand_ins[_free_draw] = draw
        return _FreeCourse(courses.seeds, courses.script, courses.scripted_draw)

    def action(self, seen: Values, logits: Values, action: Values) -> Values:
        """Option 0 is the network's action. The others are those whose logits are near its own."""
        if not self._follow_ties:
            return action
        program, own = action.item().program, action.item()
        largest = functools.reduce(a.maximum, map(signs.absolute, dict.fromkeys(seen.flat)))
        margin = program.input((MARGIN, 0), F32)
        scaled = a.mul(margin, a.maximum(largest, 1))

        def is_near(gap: Value) -> Value:  # as a NaN is
            return a.bitwise_and(a.less(0, margin), a.logical_not(a.less(scaled, gap)))

        option = self._pick(program.integer(A_TIE), program.integer(1 + len(logits)))
        if len(logits) == 1:
            other = a.bitwise_xor(own, option)
            return np.array([[a.select(is_near(signs.absolute(logits[0])), other, own)]])
        highest = functools.reduce(a.maximum, logits)
        near = [is_near(a.mul(a.sub(highest, logit), 0.5)) for logit in logits]  # both may be off
        other = own
        for index, is_close in enumerate(near):
            other = a.select(a.bitwise_and(is_close, a.equal(option, 1 + index)), index, other)
        count = functools.reduce(a.add, (a.cast(is_close, I32) for is_close in near))
        return np.array([[a.select(a.less(1, count), other, own)]])

    def _drawn(self, course: Value, counter: Value, choices: Value, low: Value) -> Value:
        """The result of `Courses.draw`, when the search chooses the random number."""
        if counter.free or choices.free or low.free:
            raise Unsupported(
                "it draws in a loop, or for a large tensor, so its choices are too many"
            )
        backward = a.less(choices, 1)  # it then gives from `low + choices` up to `low`
        options = a.clamp(a.select(backward, a.sub(1, choices), choices), 1, _MOST_OPTIONS)
        drawn = remainder(a.sub(self._pick(counter, options, low), low), options)
        return a.select(backward, a.sub(low, drawn), a.add(low, drawn))

    def _pick(self, counter: Value, options: Value, *more: Value) -> Value:
        if (key := (counter, options, *more)) not in self.found:
            place = (f"proof.pick {len(self.found)}", 0)
            pick = counter.program.input(place, I32, (0, options.high))
            self.found[key] = Choice(pick, options, counter)
        return a.maximum(a.sub(self.found[key].pick, 1), 0)


@torch.overrides.wrap_torch_function(lambda *given: given)
def _free_draw(course: Tensor, counter: Tensor, choices: Tensor, low: Tensor) -> Tensor:
    raise NotImplementedError("it is only ever traced")


@dataclass(frozen=True)
class _FreeCourse(Courses):
    read_script: Callable[[Tensor, Tensor], Tensor]

    def draw(self, course: Whole, counter: Whole, choices: Whole, low: Whole = 0) -> Tensor:
        return _free_draw(*map(torch.as_tensor, (course, counter, choices, low)))

    def scripted_draw(self, course: Tensor, counter: Tensor) -> Tensor:
        return self.read_script(course, counter)

    def to(self, device: torch.device) -> Courses:
        return self
