"""Computing with traced tensors: number by number if they are small, and otherwise lazily.

A lazy tensor is a function from points to values, so a chain of operations becomes one loop, in
whoever reads it. It is written to memory only where that saves computing it again.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import loops
from flappy.compiler.scalar.loops import At, Loop, Point, Variables
from flappy.compiler.scalar.program import BOOL, I64, LIMITS, Program, Value, narrowest
from flappy.compiler.tracing.positions import fitted
from flappy.compiler.tracing.traced import Source, Stored, Traced

FEW = 16  # numbers, which are never worth a loop
_SUMS_TOGETHER = 8  # in one loop: enough to keep a core busy, and few enough for its registers
_CHEAP, _LONGEST_CHAIN = 2, 64  # operations
_SHORT_ROW, _CHUNK = 9, 4
_ROUND = 40  # operations, beside which a round's own cost is small


class Patch(NamedTuple):
    """Says that a tensor equals `base`, except perhaps at a few places of the flattened tensor."""

    base: Traced
    places: tuple[Value, ...]


class Lazy(Source):
    in_loops = True

    def __init__(
        self, shape: Sequence[int], compute: At, operands: Sequence[Traced], cost: int = 1
    ) -> None:
        """`compute` reads the operands, and does about `cost` operations for each number."""
        super().__init__(operands[0].program, shape)
        self._compute, self.cost = compute, cost
        self._known: dict[Point, Value] = {}
        self.was_read = False  # by a loop
        self.patch: Patch | None = None
        self.flags: Traced | None = None  # the bools, if it only converts those to numbers
        self._chain = {self}.union(*(lazy.chain for x in operands for lazy in _lazy_in(x)))

    @property
    def chain(self) -> set["Lazy"]:
        """It and the others that are computed for each of its numbers."""
        return set() if self.stored else {lazy for lazy in self._chain if not lazy.stored}

    def at(self, points: list[Point]) -> list[Value]:
        if self.stored:
            return self.stored.at([(loops.flattened(point, self.shape),) for point in points])
        if new := [point for point in dict.fromkeys(points) if point not in self._known]:
            self._known.update(zip(new, self._compute(new), strict=True))
        return [self._known[point] for point in points]

    def store(self) -> None:
        """From now on, read it from an array, unless it costs no more than that."""
        if sum(lazy.cost for lazy in self.chain) > _CHEAP:
            self.stored = Stored(loops.run(self.filling())[-1])

    @property
    def together(self) -> int:
        return _SUMS_TOGETHER if any(lazy.cost > _SHORT_ROW for lazy in self.chain) else _CHUNK

    def filling(self) -> Loop:
        return loops.filling(self.program, self.shape, self._compute, self.together)


def _lazy_in(tensor: Traced) -> list[Lazy]:
    return [source for source in tensor.sources() if isinstance(source, Lazy)]


def to_be_read(tensor: Traced) -> Traced:
    """Store those of its sources that would otherwise be computed more than once."""
    if tensor.is_unrolled:
        return tensor
    for source, mask, places in tensor.parts():
        if isinstance(source, Lazy) and not source.stored:
            read, size = places[mask], math.prod(source.shape)
            once_each = len(read) == size and np.bincount(read, minlength=size).all()
            repeats = len(read) > FEW and (source.was_read or not once_each)
            if repeats or len(source.chain) > _LONGEST_CHAIN:
                source.store()
    return tensor


def unrolls(numbers: int, operands: Sequence[Traced], most: int) -> bool:
    return numbers <= FEW or (numbers <= most and not any(x.in_loops for x in operands))


def computed(shape: Sequence[int], compute: At, operands: Sequence[Traced]) -> Traced:
    """The tensor that has `compute`'s numbers."""
    program = operands[0].program
    if not unrolls(math.prod(shape), operands, program.unrolled):
        return Lazy(shape, compute, operands).whole()
    return Traced.of(program, compute(_every_point(program, shape))).reshape(shape)


def _every_point(program: Program, shape: Sequence[int]) -> list[Point]:
    return [tuple(map(program.integer, point)) for point in np.ndindex(*shape)]


def mapped(function: Callable[..., Value], *operands: Traced) -> Traced:
    """Apply the function to each number. The operands broadcast."""
    program, shape = operands[0].program, np.broadcast_shapes(*(x.shape for x in operands))
    if unrolls(math.prod(shape), operands, program.unrolled):
        given = np.broadcast(*(to_be_read(x).values() for x in operands))
        return Traced.of(program, [function(*values) for values in given]).reshape(shape)
    wide = [to_be_read(x.broadcast(shape)) for x in operands]
    return Lazy(shape, lambda at: list(map(function, *(x.at(at) for x in wide))), wide).whole()


def chosen(condition: Traced, yes: Traced, no: Traced) -> Traced:
    """`where`, for two tensors of one dtype."""
    shape = np.broadcast_shapes(condition.shape, yes.shape, no.shape)
    yes, no = yes.broadcast(shape), no.broadcast(shape)
    if yes.equals(no):
        return yes
    if condition.size == 1 and condition.item().is_constant:
        return yes if condition.item().detail else no
    result = mapped(a.select, condition, yes, no)
    if condition.size == 1 and (lazy := _lazy_in(result)):
        (base, some), (other_base, others) = as_patch(yes), as_patch(no)
        lazy[0].patch = Patch(base, (*some, *others)) if base.equals(other_base) else None
    return result


def as_patch(tensor: Traced) -> Patch:
    """What it was made from by writing to a few places; or itself, and no places."""
    base, changed = tensor.labels.copy(), list[Value]()
    for source, mask, places in tensor.parts():
        if isinstance(source, Lazy) and source.patch and np.bincount(places[mask]).max() == 1:
            base[mask] = source.patch.base.labels.flat[places[mask]]
            here = np.zeros(math.prod(source.shape), np.int64)
            here[places[mask]] = np.flatnonzero(mask)
            find = fitted(tensor.program, here)
            changed += [find((place,)) for place in source.patch.places]
    return Patch(Traced(tensor.program, base), tuple(dict.fromkeys(changed)))


Row = Sequence[Value]
State = Sequence[Value]


class Fold(NamedTuple):
    """A reduction, which takes a row of each operand in one piece or in several."""

    # The new state, from the old one or None, the piece's places in the row, and its numbers.
    advance: Callable[..., State]
    # For a loop: each part of the first state with its bounds, from the row's length and a piece.
    begin: Callable[..., Sequence[tuple[Value, tuple[Any, Any]]]]


def reduced(
    fold: Fold, operands: Sequence[Traced], axes: int, start: Traced | None = None, part: int = 0
) -> Traced:
    """Fold the last `axes` axes, from `start` if there is one, and give one part of the state."""
    program, whole = operands[0].program, np.broadcast_shapes(*(x.shape for x in operands))
    shape, row = whole[: len(whole) - axes], whole[len(whole) - axes :]
    count, length = math.prod(shape), math.prod(row)
    start = start and start.broadcast(shape)
    most = program.unrolled * (_CHUNK if length <= _CHUNK or len(operands) == 1 else 2.5)
    if unrolls(count * length, operands, int(most)):
        rows = [np.broadcast_to(to_be_read(x).values(), whole).reshape(count, -1) for x in operands]
        states = [[first] for first in start.values().flat] if start else [None] * count
        places = [*map(program.integer, range(length))]
        ends = [fold.advance(s, places, *map(list, r)) for s, *r in zip(states, *rows, strict=True)]
        return Traced.of(program, [state[part] for state in ends]).reshape(shape)

    wide = [to_be_read(x.broadcast(whole)) for x in operands]
    for lazy in [lazy for x in wide for lazy in _lazy_in(x) if lazy.together > _CHUNK]:
        lazy.store()  # its own sums are quicker in blocks of their own

    def compute(points: list[Point]) -> list[Value]:
        firsts = [[first] for first in start.at(points)] if start else None
        return [state[part] for state in _folded(fold, wide, row, points, firsts)]

    result = Lazy(shape or [1], lambda at: compute([p[: len(shape)] for p in at]), wide, length)
    for lazy in result.chain - {result}:
        lazy.was_read = True
    if count <= _SUMS_TOGETHER or (count <= FEW and length <= _SHORT_ROW):
        return Traced.of(program, result.whole().values()).reshape(shape)
    if count <= FEW:
        result.store()
    return result.whole()


def _folded(
    fold: Fold, operands: list[Traced], row: tuple, points: list[Point], firsts: list | None
) -> list[State]:
    """The last state of the row at each point. They all share one loop."""
    program, length = operands[0].program, math.prod(row)

    def pieces(steps: list[Point]) -> list[list[Row]]:
        found = [x.at([(*point, *step) for point in points for step in steps]) for x in operands]
        starts = range(0, len(found[0]), len(steps))
        return [[values[start : start + len(steps)] for values in found] for start in starts]

    if length <= _SHORT_ROW:
        places, given = [*map(program.integer, range(length))], pieces(_every_point(program, row))
        states = firsts or [None] * len(points)
        return [fold.advance(s, places, *piece) for s, piece in zip(states, given, strict=True)]

    chunk = _chunk(operands, len(points))
    row, operands = (*row[:-1], row[-1] // chunk), [x.split(chunk) for x in operands]
    variables = Variables(program, [index for point in points for index in point])
    counter = variables.counter(length // chunk)
    given = pieces([(*loops.unravelled(counter, row), program.integer(i)) for i in range(chunk)])
    places = [a.add(a.mul(counter, chunk), i) for i in range(chunk)]
    begun = [fold.begin(length, *piece) for piece in given]
    states = [[carried_from(variables, *part) for part in parts] for parts in begun]
    nexts = [fold.advance(s, places, *piece) for s, piece in zip(states, given, strict=True)]
    firsts = firsts or [[first for first, _ in parts] for parts in begun]
    carried, initial, following = (
        tuple(itertools.chain(*each)) for each in (states, firsts, nexts)
    )
    ends = loops.run(Loop(counter, length // chunk, carried, initial, following))
    width = len(states[0])
    return [ends[start : start + width] for start in range(0, len(ends), width)]


def _chunk(operands: list[Traced], rows: int) -> int:
    """How many numbers of each row a round takes. If it can, each round finds them alike."""
    length = operands[0].shape[-1]
    chains = [lazy for x in operands for source in _lazy_in(x) for lazy in source.chain]
    most = min(_ROUND // (rows * (1 + sum(lazy.cost for lazy in chains))), _SHORT_ROW)
    sizes = [n for n in range(1, length + 1) if length % n == 0 and (n <= most or n == 1)]

    def is_regular(size: int) -> bool:
        firsts = (x.labels[(0,) * (len(x.shape) - 1)].reshape(-1, size) for x in operands)
        return all((np.diff(chunks) == np.diff(chunks[0])).all() for chunks in firsts)

    return length if length <= _CHUNK else max(sizes, key=lambda n: (n > 1 and is_regular(n), n))


def carried_from(variables: Variables, first: Value, bounds: tuple[Any, Any]) -> Value:
    if first.is_float or first.type == BOOL:
        return variables.carried(first.type, bounds)
    if bounds[0] < LIMITS[I64][0] or bounds[1] > LIMITS[I64][1]:  # it may wrap round
        bounds = LIMITS[I64]
    return variables.carried(narrowest(*bounds), bounds)
