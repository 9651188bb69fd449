"""A wide layer: each lane's inputs times its individual's weights.

The weights stay in the population's tensor. Lanes of one individual go through them together, so
that a weight is read once for several courses. The vectors here run along a row of the weights,
and each sum is added up in the same order whatever lanes it is grouped with.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from flappy.compiler.cpu.builder import IN_LANE, INT32, INT64, Builder
from flappy.compiler.cpu.memory import InLanes, Memory
from flappy.compiler.scalar.program import F32, I32

WEIGHTS, OWNER = "weights", "lane.individual"  # the genes' tensor, and each lane's row in it
_TILE = 4  # episodes in a group, and units in a vector of results
_FLOAT = IN_LANE[F32]


def multiply(b: Builder, memory: Memory, inputs: InLanes, start: int, outputs: InLanes) -> None:
    """The weights [outputs, inputs] are the genes from `start`."""
    genes, owners = memory.named[WEIGHTS], memory.named[OWNER]
    assert isinstance(owners, InLanes)
    x, y = (_Rows(b, array) for array in (inputs, outputs))
    x.transpose(to_rows=True)
    left = b.alloca_first(INT64)
    b.store(b.lanes_in(memory.in_use()), left)
    with b.while_nonzero(left) as waiting:
        owner = b.load(b.place(owners.offset, I32, 0, b.first_of(waiting)))
        same = b.icmp_signed("==", memory.read(owners, 0), b.repeated(owner, I32))
        group = [b.and_(waiting, b.lanes_in(b.sext(same, b.vector(I32))))]
        for _ in range(_TILE):
            group.append(b.and_(group[-1], b.sub(group[-1], INT64(1))))
        first = b.add(b.mul(b.zext(owner, INT64), INT64(genes.size)), INT64(start))
        weights = b.at(b.inttoptr(genes[0], _FLOAT.as_pointer()), first)
        with b.if_else(b.icmp_signed("!=", group[2], INT64(0))) as (several, alone):
            with several:  # a group of three does its first lane twice
                fourth = b.select(b.icmp_signed("!=", group[3], INT64(0)), group[3], group[0])
                _multiply(b, weights, x, y, [*map(b.first_of, [*group[:3], fourth])], _TILE)
                b.store(b.or_(b.xor(waiting, group[0]), group[4]), left)
            with alone:
                _multiply(b, weights, x, y, [b.first_of(waiting)], 2 * _TILE)
                b.store(b.or_(b.xor(waiting, group[0]), group[1]), left)
    y.transpose(to_rows=False)


class _Rows:
    """A copy of an array in which each lane's numbers lie side by side."""

    def __init__(self, b: Builder, array: InLanes) -> None:
        self._b, self._array, self.size = b, array, array.size
        self._pitch = -(-array.size // 16) * 16 + 16  # not a power of two, for the cache's sake
        self._offset = b.allocate(F32, self._pitch)

    def row(self, lane: Any) -> Any:
        b = self._b
        return b.at(b.place(self._offset, F32, 0, 0), b.mul(lane, INT64(self._pitch)))

    def transpose(self, to_rows: bool) -> None:
        b = self._b

        def tiles(first: Any) -> None:
            for lane in range(0, b.lanes, _TILE):
                each = [INT64(n) for n in range(_TILE)]
                in_lanes = [b.place(self._array.offset, F32, b.add(first, n), lane) for n in each]
                in_rows = [b.at(self.row(b.add(n, INT64(lane))), first) for n in each]
                sources, targets = (in_lanes, in_rows) if to_rows else (in_rows, in_lanes)
                vectors = [_load(b, source, _TILE) for source in sources]
                for _ in range(2):
                    pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
                    vectors = [_alternate(b, x, y, odd) for odd in (0, 1) for x, y in pairs]
                for vector, target in zip(vectors, targets, strict=True):
                    _store(b, vector, target)

        _in_blocks(b, self.size, _TILE, tiles)


def _multiply(b: Builder, weights: Any, x: _Rows, y: _Rows, lanes: list[Any], units: int) -> None:
    """For these lanes, so many units at a time."""
    width, inputs = 4 if b.on_arm else 8, x.size
    vector, seen = ir.VectorType(_FLOAT, width), [*map(x.row, lanes)]

    def block(first: Any) -> None:
        rows = [b.at(weights, b.mul(b.add(first, INT64(n)), INT64(inputs))) for n in range(units)]

        def add(place: Any, totals: Sequence[Any], keep: Any = None) -> list[Any]:
            ws, xs = ([_load(b, b.at(row, place), width) for row in each] for each in (rows, seen))
            xs = [b.select(keep, x, vector(None)) for x in xs] if keep else xs
            terms = zip([(w, x) for x in xs for w in ws], totals, strict=True)
            name = f"llvm.fmuladd.v{width}f32"
            return [b.function_call(name, vector, *factors, total) for factors, total in terms]

        zeros = [vector(None)] * (units * len(lanes))
        totals = b.loop(inputs // width, lambda n, *t: add(b.mul(n, INT64(width)), t), zeros, 2)
        if extra := inputs % width:  # the last vector overlaps the one before it
            keep = ir.VectorType(ir.IntType(1), width)([n >= width - extra for n in range(width)])
            totals = add(INT64(inputs - width), totals, keep)
        for number in range(0, len(totals), _TILE):
            target = b.at(b.at(y.row(lanes[number // units]), first), number % units)
            _store(b, _sums(b, totals[number : number + _TILE]), target)

    _in_blocks(b, y.size, units, block)


def _sums(b: Builder, vectors: Sequence[Any]) -> Any:
    """One vector of the sums of these four."""

    def pairs(x: Any, y: Any) -> Any:
        return b.fadd(*(_alternate(b, x, y, odd) for odd in (0, 1)))

    sums = pairs(pairs(*vectors[:2]), pairs(*vectors[2:]))
    if sums.type.count == _TILE:
        return sums
    halves = (ir.VectorType(INT32, _TILE)(list(range(odd, 2 * _TILE, 2))) for odd in (0, 1))
    return functools.reduce(b.fadd, (b.shuffle_vector(sums, sums, half) for half in halves))


def _alternate(b: Builder, x: Any, y: Any, odd: int) -> Any:
    """Every second number of x, and then of y."""
    count = x.type.count
    return b.shuffle_vector(x, y, ir.VectorType(INT32, count)(list(range(odd, 2 * count, 2))))


def _in_blocks(b: Builder, count: int, size: int, body: Callable[[Any], None]) -> None:
    """`body(first)` for blocks that cover `count`. The last may overlap the one before it."""

    def block(number: Any) -> None:
        first = b.mul(number, INT64(size))
        body(b.function_call("llvm.smin.i64", INT64, first, INT64(count - size)))

    b.loop(-(-count // size), block)


def _load(b: Builder, address: Any, count: int) -> Any:
    return b.load(b.bitcast(address, ir.VectorType(_FLOAT, count).as_pointer()), align=4)


def _store(b: Builder, vector: Any, address: Any) -> None:
    b.store(vector, b.bitcast(address, vector.type.as_pointer()), align=4)
