"""Planes of bools as the bits of a few words, so that one operation handles 64 cells.

A bit's label says which word it is in, and where. After a shift, a pad or a slice, the bits that
have moved equally far from the same word are moved by one shift. Bits with no label mean nothing.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import lookup, words
from flappy.compiler.scalar.loops import Point
from flappy.compiler.scalar.program import BOOL, I32, I64, LIMITS, Program, Value
from flappy.compiler.scalar.words import BITS, ONES
from flappy.compiler.tracing.lazy import Fold, Lazy, reduced, to_be_read
from flappy.compiler.tracing.positions import fitted
from flappy.compiler.tracing.traced import Source, Stored, Table, Traced

FEWEST, MOST = 32, 8192  # cells in a tensor of bits
_HALF = BITS // 2


class Words(Source):
    in_loops = True

    def __init__(self, held: Sequence[Value], array: Value | None = None) -> None:
        """`array` is where they lie in memory already."""
        super().__init__(held[0].program, [len(held) * BITS])
        self.held, self._array = held, array

    def at(self, points: list[Point]) -> list[Value]:
        return [words.bit(self._word(words.word_number(index)), index) for (index,) in points]

    def _word(self, number: Value) -> Value:
        if number.is_constant or len(self.held) <= 2:
            return lookup.from_row(self.held, number)
        return lookup.element(self._array or lookup.array(self.held), number)


def layout(shape: Sequence[int]) -> np.ndarray:
    """The bit of each cell. A plane, which is a long last axis or the last two, begins a word."""
    plane = shape[-1] if shape[-1] > BITS else math.prod(shape[-2:])
    plane = plane if plane >= FEWEST else math.prod(shape)
    starts = np.arange(math.prod(shape) // plane) * (-(-plane // BITS) * BITS)
    return (starts[:, None] + np.arange(plane)).reshape(shape)


def unpacked(held: Sequence[Value], places: np.ndarray, array: Value | None = None) -> Traced:
    return Traced(held[0].program, Words(held, array).labels(places))


def side_by_side(tensor: Traced) -> Traced:
    """The same bits in the words of one source, so that any of them is found by its number."""
    places = layout(tensor.shape)
    (source, _, own), *others = tensor.parts()
    if isinstance(source, Words) and not others and (np.diff((own - places).ravel()) == 0).all():
        return tensor
    return unpacked(packed(tensor, places), places)


def has_words(tensor: Traced) -> bool:
    return any(isinstance(source, Words) for source in tensor.sources())


def suit(operands: Sequence[Traced]) -> bool:
    """Whether to combine these bools as bits: if one is bits, or is a plane that has been moved."""
    size = math.prod(np.broadcast_shapes(*(x.shape for x in operands)))
    if not FEWEST <= size <= MOST:
        return False
    large = [x for x in operands if x.size > x.program.unrolled]
    return any(map(has_words, operands)) or any(map(_has_moved, large))


def _has_moved(tensor: Traced) -> bool:
    (source, _, places), *others = tensor.parts()
    if isinstance(source, Table) and not others:
        return False
    return bool(others) or ((np.diff(places.ravel()) != 1).any() and _is_injective(places))


def _is_injective(numbers: np.ndarray) -> bool:
    return len(np.unique(numbers)) == numbers.size


def combined(function: Callable[..., Value], *operands: Traced) -> Traced:
    """Apply any function of bools to each cell."""
    program, shape = operands[0].program, np.broadcast_shapes(*(x.shape for x in operands))
    operands = tuple(x.broadcast(shape) for x in operands)
    places = next((p for x in operands if (p := _own_places(x)) is not None), layout(shape))

    def applied(given: Sequence[Value], known: tuple[Value, ...] = ()) -> Value:
        """Try the function on both values of each operand in turn."""
        if not given:
            return words.spread(function(*known))
        yes, no = (applied(given[1:], (*known, program.constant(n, BOOL))) for n in (1, 0))
        return words.choice(given[0], yes, no)

    each = zip(*(packed(x, places) for x in operands), strict=True)
    return unpacked([applied(given) for given in each], places)


def _own_places(tensor: Traced) -> np.ndarray | None:
    """Its bits' places in their words, so that a slice of a plane is used where it lies."""
    (source, _, places), *others = tensor.parts()
    if others or not isinstance(source, Words) or not _is_injective(places):
        return None
    _, numbers = np.unique(places // BITS, return_inverse=True)
    dense = numbers.max() * BITS < 2 * tensor.size
    return numbers.reshape(places.shape) * BITS + places % BITS if dense else None


def packed(tensor: Traced, places: np.ndarray) -> list[Value]:
    """Words in which each cell is the bit at its place."""
    program, count = tensor.program, int(places.max()) // BITS + 1
    used, held = _masks(places // BITS, places, count), [words.word(program, 0)] * count
    for source, mask, origins in tensor.parts():
        here, origins = places[mask], origins[mask]
        if source is None:
            for (number, flag), bits in _groups([here // BITS, origins], here):
                term = words.spread(program.values[flag], bits | (ONES ^ used[number]))
                held[number] = words.either(held[number], term)
            continue
        if not isinstance(source, Words):
            source.as_words = source.as_words or _as_words(source)
            source, origins = source.as_words, layout(source.shape).flat[origins]
        moves = [here // BITS, origins // BITS, here % BITS - origins % BITS]
        for (number, origin, shift), bits in _groups(moves, here):
            term = words.shifted(source.held[origin], shift)
            may_be_set = ONES << shift if shift > 0 else ONES >> -shift
            if may_be_set & used[number] & ~bits:
                term = words.both(term, words.word(program, bits))
            held[number] = words.either(held[number], term)
    return held


def _masks(numbers: np.ndarray, places: np.ndarray, count: int) -> list[int]:
    """For each of the numbers, a word with the bits at its places."""
    masks = np.zeros(count, np.uint64)
    np.bitwise_or.at(masks, numbers.ravel(), np.uint64(1) << (places.ravel() % BITS).astype("u8"))
    return masks.tolist()


def _groups(keys: list[np.ndarray], places: np.ndarray) -> list[tuple[tuple[int, ...], int]]:
    """Each combination of keys, and a word with the bits at its places."""
    lows = [key.min() for key in keys]
    keys = [key - low for key, low in zip(keys, lows, strict=True)]
    sizes = [key.max() + 1 for key in keys]
    found, numbers = np.unique(np.ravel_multi_index(keys, sizes), return_inverse=True)
    combinations = np.stack(np.unravel_index(found, sizes), 1) + lows
    masks = _masks(numbers, places, len(found))
    return list(zip(map(tuple, combinations.tolist()), masks, strict=True))


def _as_words(source: Lazy | Stored | Table) -> Words:
    program, places = source.program, layout(source.shape)
    count = int(places.max()) // BITS + 1
    if isinstance(source, Table):
        true = places[source.numbers]
        table = np.array(_masks(true // BITS, true, count), np.uint64).view(np.int64)
        read = lookup.table_reader(program, table, LIMITS[I64])
        return Words([a.convert(read(program.integer(n)), I64) for n in range(count)])
    cells = np.zeros(count * BITS, np.int64)
    cells[places.ravel()] = np.arange(places.size)
    # In halves, since 32-bit lanes are quicker, and from the highest bit down.
    rows = source.labels(cells).reshape(-1, _HALF)[:, ::-1]
    halves = reduced(_SHIFTING_IN, [_read_as_it_is(program, rows)], 1).values()
    wide = [a.convert(half, I64) for half in halves]
    low_half = words.word(program, 2**_HALF - 1)
    return Words(
        [
            words.either(words.both(low, low_half), words.shifted(high, _HALF))
            for low, high in zip(wide[::2], wide[1::2], strict=True)
        ]
    )


def _read_as_it_is(program: Program, labels: np.ndarray) -> Traced:
    """The padding repeats a cell, which is no reason to store the source."""
    tensor = Traced(program, labels)
    return Lazy(labels.shape, tensor.at, [tensor], cost=0).whole()


def _shifted_in(
    state: Sequence[Value] | None, places: Sequence[Value], row: Sequence[Value]
) -> list:
    total = state[0] if state else row[0].program.integer(0)
    for flag in row:
        doubled = total.program.make("add", I32, (total, total))
        total = total.program.make("sub", I32, (doubled, a.select(flag, a.like(total, -1), 0)))
    return [total]


_SHIFTING_IN = Fold(_shifted_in, lambda _, row: [(row[0].program.integer(0), LIMITS[I32])])


def along_rows(tensor: Traced, how: str) -> Traced:
    """`any`, `all` or `sum` along the last axis of bits [rows, length]."""
    program, (rows, length) = tensor.program, tensor.shape
    if how != "sum" and length < FEWEST <= rows:
        function = a.bitwise_or if how == "any" else a.bitwise_and
        columns = (tensor[:, column] for column in range(length))
        return functools.reduce(functools.partial(combined, function), columns)
    places = _own_places(tensor)
    places = layout(tensor.shape) if places is None else places
    held, results = packed(to_be_read(tensor), places), []
    groups = _groups([np.arange(rows).repeat(length), places.ravel() // BITS], places.ravel())
    for _, group in itertools.groupby(groups, lambda found: found[0][0]):
        terms = [
            words.both(
                words.inverse(held[n]) if how == "all" else held[n], words.word(program, bits)
            )
            for (_, n), bits in group
        ]
        if how == "sum":
            results.append(functools.reduce(a.add, map(words.count, terms)))
        else:
            none = a.equal(functools.reduce(words.either, terms), 0)
            results.append(none if how == "all" else a.logical_not(none))
    return Traced.of(program, results)


def scattered(
    tensor: Traced, updates: Sequence[tuple[Value, Value]], combine: Callable[..., Value]
) -> Traced:
    """`tensor.flat[index] = combine(its old value, value)`, for each index and value in turn."""
    program, places = tensor.program, layout(tensor.shape)
    held, find = packed(tensor, places), fitted(program, places.ravel())
    for index, value in updates:
        if_set, if_clear = (words.spread(combine(program.constant(n, BOOL), value)) for n in (1, 0))
        place = find((index,))
        held = [
            words.choice(words.single_bit(place, n), words.choice(old, if_set, if_clear), old)
            for n, old in enumerate(held)
        ]
    return unpacked(held, places)
