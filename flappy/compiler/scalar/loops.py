"""Loops. One is a single value of the program, whose arguments are what it takes from outside.

Its *variables* are the counter and the values that it carries from round to round. Its *body* is
whatever depends on them, so all else is computed once, before the loop.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import ordering
from flappy.compiler.scalar.division import floor_divide, remainder
from flappy.compiler.scalar.program import BOOL, I32, I64, Program, Value, needed_by
from flappy.compiler.scalar.schedule import when_needed

Point = tuple[Value, ...]  # an index for each axis of a tensor
At = Callable[[list[Point]], list[Value]]  # a tensor's numbers at these points

_USUAL_ROUNDS = 16  # a guess, for a loop that ends by a condition
_SHORT_AXIS, _LARGEST_BLOCK = 4, 12


class Product(NamedTuple):
    """Says that a loop's array is `weights @ inputs`, for the genes [units, inputs] at `start`."""

    inputs: Value
    start: int


@dataclass(frozen=True)
class Loop:
    counter: Value
    rounds: int  # at most
    carried: tuple[Value, ...] = ()
    firsts: tuple[Value, ...] = ()
    nexts: tuple[Value, ...] = ()
    conditional: bool = False  # an episode's loop ends when its `carried[0]` is false
    # It may also write an array: a variable for it, an array to start from, and (index, value)s.
    array: Value | None = None
    start: Value | None = None
    stores: tuple[tuple[Value, Value], ...] = ()
    product: Product | None = None

    @functools.cached_property
    def variables(self) -> frozenset[Value]:
        return frozenset(filter(None, [self.counter, *self.carried, self.array]))

    @property
    def slots(self) -> dict[int, tuple[Value, Value | None]]:
        """Each variable that gives a result, with its first value. The array's slot is -1."""
        own = {-1: (self.array, self.start)} if self.array else {}
        return {**dict(enumerate(zip(self.carried, self.firsts, strict=True))), **own}

    @property
    def results(self) -> list[Value]:
        """Of a round."""
        return [*self.nexts, *itertools.chain(*self.stores)]

    @functools.cached_property
    def body(self) -> list[Value]:
        return [v for v in needed_by(self.results, self.variables) if self.variables & v.free]

    @functools.cached_property
    def round_cost(self) -> int:
        copies = sum(variable.size for variable in self.carried)
        return 1 + copies + sum(ordering.cost(value) for value in self.body if not value.uniform)

    @property
    def cost(self) -> int:
        rounds = min(self.rounds, _USUAL_ROUNDS) if self.conditional else self.rounds
        return rounds * self.round_cost


class Variables:
    """Makes one loop's variables. Equal loops get the same ones, and so are computed only once."""

    def __init__(self, program: Program, around: Iterable[Value] = (), kind: str = "for") -> None:
        """`around` are the values from outer loops that this one will use."""
        outer = [v.detail[1] for value in around for v in value.free if v.detail[0] == kind]
        self._program, self._name = program, (kind, 1 + max(outer, default=0))
        self._numbers = itertools.count()

    def counter(self, rounds: int) -> Value:
        if rounds == 1:
            return self._made("counter", I32, (0, 1), 0)  # which must not pass for a constant
        return self._made("counter", I32, (0, rounds - 1), 0)

    def carried(self, type: str, bounds: tuple[Any, Any] | None = None, size: int = 0) -> Value:
        return self._made("variable", type, bounds, size)

    def _made(self, op: str, type: str, bounds: tuple[Any, Any] | None, size: int) -> Value:
        detail = (*self._name, next(self._numbers), bounds, size)
        variable = self._program.make(op, type, (), detail, bounds, size)
        variable.free = frozenset([variable])
        return variable


def run(loop: Loop) -> list[Value]:
    """The last values of what the loop carries, and then its array, if it has one."""
    program, outputs = loop.counter.program, [(n, v) for n, (v, _) in loop.slots.items()]
    loop, mistakes = _noting_mistakes(loop)
    firsts, nexts = (tuple(map(_held_like, v, loop.carried)) for v in (loop.firsts, loop.nexts))
    stores = tuple((a.cast(i, I32), _held_like(v, outputs[-1][1])) for i, v in loop.stores)
    loop = dataclasses.replace(loop, firsts=firsts, nexts=nexts, stores=stores)

    outside = [v for v in needed_by(loop.results, loop.variables) if not loop.variables & v.free]
    taken = [*outside, *firsts, loop.start, loop.product and loop.product.inputs]
    args = tuple(dict.fromkeys(value for value in taken if value and not value.is_constant))
    whole = program.make("loop", I32, args, loop)

    def result(slot: int, like: Value) -> Value:
        return program.make("result", like.type, (whole,), slot, (like.low, like.high), like.size)

    results = list(itertools.starmap(result, outputs))
    for words, slot in mistakes.items():
        results = [checked(value, result(slot, loop.carried[slot]), words) for value in results]
    return results


def checked(value: Value, bad: Value, words: str) -> Value:
    """The same value. If the step uses it while `bad` holds, the run stops with these words."""
    if bad.is_always(0):
        return value
    bounds = (value.low, value.high)
    return value.program.make("checked", value.type, (value, bad), words, bounds, value.size)


def _noting_mistakes(loop: Loop) -> tuple[Loop, dict[str, int]]:
    """Carry a flag for each kind of mistake that the body checks for. Gives their slots too."""
    program, checks = loop.counter.program, [v for v in loop.body if v.op == "checked"]
    needs = when_needed(loop.results, loop.variables) if checks else {}
    flags: dict[str, tuple[Value, Value]] = {}
    for check in checks:
        bad = check.args[1]
        for condition, holds in needs[check]:
            bad = a.bitwise_and(bad, condition if holds else a.logical_not(condition))
        flag = program.make("variable", BOOL, (), (*loop.counter.detail[:2], check.detail))
        flag.free = frozenset([flag])
        flags[check.detail] = flag, a.bitwise_or(flags.get(check.detail, (flag, flag))[1], bad)
    slots = {words: slot for slot, words in enumerate(flags, len(loop.carried))}
    nexts = list(loop.nexts)
    if loop.conditional:  # a mistake ends the loop
        for _, raised in flags.values():
            nexts[0] = a.bitwise_and(nexts[0], a.logical_not(raised))
    return dataclasses.replace(
        loop,
        carried=(*loop.carried, *(flag for flag, _ in flags.values())),
        firsts=(*loop.firsts, *(program.constant(False, BOOL) for _ in flags)),
        nexts=(*nexts, *(raised for _, raised in flags.values())),
    ), slots


def _held_like(value: Value, variable: Value) -> Value:
    if value.type == variable.type or value.size:  # an array is converted as it is copied
        return value
    return a.cast(value, I32) if variable.type == I32 else a.convert(value, variable.type)


def unravelled(index: Value, shape: Sequence[int]) -> Point:
    """The point that has this place in a flattened tensor."""
    point, program = [], index.program
    for axis in reversed(range(len(shape))):
        size = program.integer(shape[axis])
        is_first = math.prod(shape[:axis]) == 1 and shape[axis] > 1
        point.append(index if is_first else remainder(index, size))
        index = floor_divide(index, size)
    return tuple(reversed(point))


def flattened(point: Point, shape: Sequence[int]) -> Value:
    """The inverse of `unravelled`."""
    return affine(point, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


def affine(point: Point, slopes: Sequence[int], offset: int = 0) -> Value:
    """With its constant last, so that neighbouring points share all the rest."""
    total = point[0].program.integer(0)
    for index, slope in zip(point, slopes, strict=True):
        index, shift = (index, index.detail) if index.is_constant else a.without_offset(index)
        offset += slope * shift
        total = total if index.is_constant else a.add(total, a.mul(index, slope))
    return a.add(total, offset)


def filling(program: Program, shape: Sequence[int], at: At, together: int) -> Loop:
    """A loop that writes a tensor into an array, in blocks of about `together` numbers."""
    block = _block(shape, together)
    blocks = [-(-size // part) for size, part in zip(shape, block, strict=True)]
    variables, rounds = Variables(program), math.prod(blocks)
    counter = variables.counter(rounds)
    corner = [  # the last block may overlap the one before it
        a.minimum(a.mul(number, part), size - part)
        for number, part, size in zip(unravelled(counter, blocks), block, shape, strict=True)
    ]
    points = [tuple(map(a.add, corner, step)) for step in itertools.product(*map(range, block))]
    values = at(points)
    array = variables.carried(*common_form(values), math.prod(shape))
    stores = tuple(zip((flattened(point, shape) for point in points), values, strict=True))
    return Loop(counter, rounds, array=array, stores=stores)


def common_form(values: Sequence[Value]) -> tuple[str, tuple[Any, Any]]:
    """A type and bounds that hold them all."""
    type = I64 if any(value.type == I64 for value in values) else values[0].type
    return type, (min(value.low for value in values), max(value.high for value in values))


def _block(shape: Sequence[int], together: int) -> list[int]:
    """Short axes whole, since they often hold different things; then two long ones, in turns."""
    block = [1] * len(shape)
    for axis in reversed(range(len(shape))):
        if shape[axis] <= _SHORT_AXIS and math.prod(block) * shape[axis] <= _LARGEST_BLOCK:
            block[axis] = shape[axis]
    long_axes = [axis for axis, size in enumerate(shape) if size > _SHORT_AXIS][-2:]
    for axis in long_axes * together:
        if 2 * math.prod(block) <= together and 2 * block[axis] <= shape[axis]:
            block[axis] *= 2
    return block
