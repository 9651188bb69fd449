"""The tensors that a `while` loop carries from round to round, as that loop's variables."""

import math
from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import loops
from flappy.compiler.scalar.loops import Loop, Variables
from flappy.compiler.scalar.program import BOOL, I64, LIMITS, Value, held_as
from flappy.compiler.tracing import bits
from flappy.compiler.tracing.trace import Trace, address, dtype_name, unseen
from flappy.compiler.tracing.traced import Stored, Traced
from flappy.plugins.endless import ENDLESS, FEWEST_ROUNDS
from flappy.plugins.lines import current_line

# An episode's loop is taken for endless after this much work, but within these many rounds.
_PATIENCE, _MOST_ROUNDS = 2**26, 1_000_000
_FEW_CARRIED = 32  # numbers of one tensor; more would not stay in registers


class _Form(NamedTuple):
    """How a tensor is carried: as words, as single numbers, or as an array."""

    dtype: str
    shape: torch.Size

    @property
    def as_bits(self) -> bool:
        return self.dtype == BOOL and bits.FEWEST <= math.prod(self.shape) <= bits.MOST

    @property
    def as_array(self) -> bool:
        return not self.as_bits and math.prod(self.shape) > _FEW_CARRIED

    def held(self, tensor: Traced) -> list[Value]:
        if self.as_bits:
            return bits.packed(tensor, bits.layout(self.shape))
        return [tensor.array()] if self.as_array else list(tensor.values().flat)

    def variables(self, variables: Variables, firsts: list[Value]) -> list[Value]:
        type, bounds = (I64, None) if self.as_bits else (held_as(self.dtype), LIMITS[self.dtype])
        return [variables.carried(type, bounds, first.size) for first in firsts]

    def tensor(self, trace: Trace, held: list[Value]) -> Tensor:
        if self.as_bits:
            numbers = bits.unpacked(held, bits.layout(self.shape))
        else:
            numbers = Stored(held[0]).whole() if self.as_array else Traced.of(trace.program, held)
        return trace.tensor(numbers.reshape(self.shape), getattr(torch, self.dtype))


class _OpenLoop(NamedTuple):
    counter: Value
    goes_on: Value  # the variable
    enters: Value  # its first value
    forms: list[_Form]
    firsts: list[list[Value]]
    variables: list[list[Value]]
    writable: set[int]  # outside it
    written: set[int]  # into, by its round


@unseen()
def follows(trace: Trace, is_short: bool, *asked: Tensor) -> bool:
    """Whether to take over a loop that asks about these tensors."""
    if not any(map(trace.is_traced, asked)) or (is_short and trace.program.unrolls_short_loops):
        return False
    trace.program.has_short_loops |= is_short
    return True


@unseen()
def begin(trace: Trace, goes_on: Tensor, in_place: list[Tensor], *firsts: Tensor) -> list[Tensor]:
    """The number of the round, and each tensor as it is at that round's start."""
    variables = Variables(trace.program, [loop.counter for loop in trace.open_loops], "while")
    counter, enters = variables.counter(2**31 - 1), trace.traced(goes_on).item()
    forms = [_Form(dtype_name(first.dtype), first.shape) for first in firsts]
    held = [form.held(trace.traced(first)) for form, first in zip(forms, firsts, strict=True)]
    carried = [form.variables(variables, each) for form, each in zip(forms, held, strict=True)]
    for tensor in in_place:
        trace.check_writable(tensor)
    enters, flag = a.bitwise_and(enters, trace.gets_here), variables.carried(BOOL)
    trace.open_loops.append(
        _OpenLoop(counter, flag, enters, forms, held, carried, trace.writable, set())
    )
    trace.writable = set(map(address, in_place))
    tensors = (form.tensor(trace, each) for form, each in zip(forms, carried, strict=True))
    return [trace.holding(counter, torch.int64), *tensors]


@unseen()
def loses_a_write(trace: Trace, held: list, variables: list[Tensor], others: list[Tensor]) -> bool:
    """Whether two names hold one tensor, and the round wrote into it under only one of them.

    `variables` are what the round had in place of those that are `held`.
    """
    seen_as: dict[int, set[int]] = defaultdict(set)
    for tensor, variable in [*zip(held, variables, strict=True), *zip(others, others, strict=True)]:
        if isinstance(tensor, Tensor) and tensor.numel():
            seen_as[address(tensor)].add(address(variable))
    written = trace.open_loops[-1].written
    return any(len(each) > 1 and each & written for each in seen_as.values())


def abandon(trace: Trace, goes_on: Tensor) -> None:
    trace.writable = trace.open_loops.pop().writable


@unseen()
def end(
    trace: Trace, goes_on: Tensor, rounds: int | None, wanted: list[bool], *lasts: Tensor
) -> list[Tensor]:
    """What the tensors hold after the loop, given what they hold after a round.

    Only those that are `wanted` are right. The others are carried only if those depend on them.
    """
    opened, again = trace.open_loops[-1], trace.traced(goes_on).item()
    abandon(trace, goes_on)
    nexts: dict[int, list[Value]] = {}
    read = set(again.free)
    while needed := [
        n
        for n, own in enumerate(opened.variables)
        if n not in nexts and (wanted[n] or read & {*own})
    ]:
        nexts |= {n: opened.forms[n].held(trace.traced(lasts[n])) for n in needed}
        read.update(*(value.free for n in needed for value in nexts[n]))
    kept = sorted(nexts)

    def loop(rounds: int) -> Loop:
        slots = [(opened.goes_on, opened.enters, again)]
        for n in kept:
            slots += zip(opened.variables[n], opened.firsts[n], nexts[n], strict=True)
        carried, firsts, following = zip(*slots, strict=True)
        return Loop(opened.counter, rounds, carried, firsts, following, conditional=True)

    limit = min(max(_PATIENCE // loop(1).round_cost, FEWEST_ROUNDS), _MOST_ROUNDS)
    unfinished, *results = loops.run(loop(limit if rounds is None else min(rounds, limit)))
    if rounds is None or rounds > limit:
        words = f"{current_line()} {ENDLESS} within {limit:,} rounds"
        results = [loops.checked(result, unfinished, words) for result in results]
    held, remaining = list(opened.firsts), iter(results)
    for n in kept:
        held[n] = [next(remaining) for _ in held[n]]
    return [form.tensor(trace, each) for form, each in zip(opened.forms, held, strict=True)]
