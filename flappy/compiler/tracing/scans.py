"""The operations in which each number of a row depends on the one before: running sums, sorting."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import loops, signs
from flappy.compiler.scalar.lookup import element, table_reader
from flappy.compiler.scalar.loops import Loop, Point, Variables
from flappy.compiler.scalar.program import BOOL, I32, I64, LIMITS, Value
from flappy.compiler.tracing.call import Call, Handler
from flappy.compiler.tracing.lazy import Row, carried_from, computed, mapped, to_be_read, unrolls
from flappy.compiler.tracing.reductions import PRODUCT, SUM, along
from flappy.compiler.tracing.traced import Stored, Table, Traced

_RUNNING = {"cumsum": SUM, "cumprod": PRODUCT}


def _row_by_row(function: Callable[[Row], Sequence], rows: Traced) -> Traced:
    """Without a loop. The function's results for a row take that row's place."""
    results = np.array([function(list(row)) for row in rows.values().reshape(-1, rows.shape[-1])])
    return Traced.of(rows.program, results.reshape(rows.shape[:-1] + results.shape[1:]))


def _put_back(call: Call, *rows: Traced) -> Any:
    return call.gives(*(x.moved(lambda x: np.moveaxis(x, -1, call.get("dim", -1))) for x in rows))


def _running(call: Call) -> Any:
    (rows, _), fold = along(call.traced(call.args[0]), call.get("dim")), _RUNNING[call.name]

    def add(total: Value, x: Value) -> Value:
        return fold.advance([total], (), [x])[0]

    if unrolls(rows.size, [rows], rows.program.unrolled):
        totals = _row_by_row(lambda row: list(itertools.accumulate(row, add)), rows)
        return _put_back(call, call.wrapped(totals))
    variables = Variables(rows.program)
    counter = variables.counter(rows.size)
    (x,) = to_be_read(rows).at([point := loops.unravelled(counter, rows.shape)])
    ((first, bounds),) = fold.begin(rows.shape[-1], [x])
    before = carried_from(variables, first, bounds)
    total = add(a.select(a.equal(point[-1], 0), first, before), x)
    loop = Loop(counter, rows.size, (before,), (first,), (total,))
    return _put_back(call, call.wrapped(_every_round(loop, variables).reshape(rows.shape)))


def _every_round(loop: Loop, variables: Variables) -> Traced:
    """What the loop's first variable holds after each round."""
    like = loop.carried[0]
    array = variables.carried(like.type, (like.low, like.high), loop.rounds)
    loop = dataclasses.replace(loop, array=array, stores=((loop.counter, loop.nexts[0]),))
    return Stored(loops.run(loop)[-1]).whole()


def _before(x: Value, y: Value, largest_first: bool) -> Value:
    """Whether x comes strictly before y, if NaN is the largest."""
    x, y = (y, x) if largest_first else (x, y)
    return a.bitwise_and(a.logical_not(a.at_most(y, x)), a.equal(x, x))


def _sort(call: Call) -> Any:
    largest_first = bool(call.get("descending") or call.get("largest"))
    before = functools.partial(_before, largest_first=largest_first)
    rows, _ = along(call.traced(call.args[0]), call.get("dim", -1))
    wanted = call.get("k", rows.shape[-1])

    def by_swaps(row: Row) -> list[tuple[Value, ...]]:
        """Swapping only neighbours keeps equals in their order. Each pass settles one place."""
        pairs: list[tuple[Value, ...]] = [(x, x.program.integer(i)) for i, x in enumerate(row)]
        for settled in range(wanted):
            for i in range(len(row) - 1, settled, -1):
                swap = before(pairs[i][0], pairs[i - 1][0])
                both = list(zip(pairs[i - 1], pairs[i], strict=True))
                pairs[i - 1] = tuple(a.select(swap, y, x) for x, y in both)
                pairs[i] = tuple(a.select(swap, x, y) for x, y in both)
        return pairs[:wanted]

    if unrolls(rows.size * wanted, [rows], 2 * rows.program.unrolled):
        found = _row_by_row(by_swaps, rows)
        return _put_back(call, found[..., 0], found[..., 1])
    rows = rows.in_memory()
    if call.args[0].element_size() <= 4 and wanted > max(1, math.log2(rows.shape[-1]) ** 2 / 8):
        order = _merge_sorted(rows, largest_first)[..., :wanted]
    else:
        order = _order(rows, wanted, before)

    def numbers(points: list[Point]) -> list[Value]:
        return rows.at([(*p[:-1], i) for p, i in zip(points, order.at(points), strict=True)])

    return _put_back(call, computed(order.shape, numbers, [order]), order)


def _merge_sorted(rows: Traced, largest_first: bool) -> Traced:
    """The places of each row's numbers, in order. A number and its place sort as one integer."""
    program, length = rows.program, rows.shape[-1]

    def key(x: Value, place: Value) -> Value:
        if x.is_float:  # as an integer of the same order, in which 0.0 is -0.0 and NaN the largest
            size = a.select(a.is_nan(x), LIMITS[I32][1], a.unary("bits", signs.absolute(x), I32))
            x = a.select(a.less(x, 0), signs.negative(size), size)
        x = a.cast(x, I32)
        return a.add(a.mul(a.sub(-1, x) if largest_first else x, 2**31), place)

    places = Table(program, np.arange(length)).whole()
    keys, pairs = mapped(key, rows, places).array(), np.array(_exchanges(length))
    variables = Variables(program)
    counter = variables.counter(rounds := rows.size // length * len(pairs))
    array = variables.carried(I64, None, rows.size)
    row, pair = loops.unravelled(counter, [rows.size // length, len(pairs)])
    ends = [a.add(a.mul(row, length), table_reader(program, end)(pair)) for end in pairs.T]
    x, y = (element(array, end) for end in ends)
    stores = tuple(zip(ends, (a.minimum(x, y), a.maximum(x, y)), strict=True))
    ordered = Stored(loops.run(Loop(counter, rounds, array=array, start=keys, stores=stores))[-1])
    return mapped(lambda key: a.bitwise_and(key, 2**31 - 1), ordered.whole()).reshape(rows.shape)


def _exchanges(length: int) -> list[tuple[int, int]]:
    """Batcher's merge exchange. Putting each of these pairs in order sorts any row."""
    pairs, top = [], 2 ** (length - 1).bit_length() // 2
    for p in (top >> n for n in range(top.bit_length())):
        passes = [(p, 0), *(((top >> n) - p, p) for n in range((top // p).bit_length() - 1))]
        for distance, bit in passes:
            pairs += [(i, i + distance) for i in range(length - distance) if i & p == bit]
    return pairs


def _order(rows: Traced, wanted: int, before: Callable[[Value, Value], Value]) -> Traced:
    """The places of each row's first few numbers. Each round finds the first that is left."""
    program, (*others, length) = rows.program, rows.shape
    outer, count = Variables(program), math.prod(others) * wanted
    counter = outer.counter(count)
    *row, rank = loops.unravelled(counter, [*others, wanted])
    place = (inner := Variables(program, [counter])).counter(length)
    (x,), zero = rows.at([(*row, place)]), program.integer(0)
    last, best = (each.carried(x.type, (x.low, x.high)) for each in (outer, inner))
    last_place, best_place = (each.carried(place.type, (0, length - 1)) for each in (outer, inner))
    found = inner.carried(BOOL)

    is_later = a.bitwise_and(a.less(last_place, place), a.logical_not(before(x, last)))
    is_left = a.bitwise_or(a.equal(rank, 0), a.bitwise_or(before(last, x), is_later))
    wins = a.bitwise_and(is_left, a.bitwise_or(a.logical_not(found), before(x, best)))
    nexts = a.select(wins, place, best_place), a.select(wins, x, best), a.bitwise_or(found, is_left)
    firsts = zero, last, program.constant(False, BOOL)
    where, chosen, _ = loops.run(Loop(place, length, (best_place, best, found), firsts, nexts))
    loop = Loop(counter, count, (last_place, last), (zero, a.like(x, 0)), (where, chosen))
    return _every_round(loop, outer).reshape([*others, wanted])


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("cumsum", "cumprod"), _running),
    **dict.fromkeys(("sort", "topk"), _sort),
}
