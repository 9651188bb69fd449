"""Sets of cells as a few 64-bit words, so that a flood fill takes a whole ring of cells at a time.

With W words, word i holds rows i, i + W, i + 2W and so on, a zero bit apart. The rows above and
below are then the same bits of the words before and after.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy import uint64

from flappy.games.snake.settings import SnakeSettings
from flappy.kernels import inlined


class Layout(NamedTuple):
    word: np.ndarray  # by cell
    bit: np.ndarray  # by cell; 0 for a wall
    whole: np.ndarray  # the set of all the board's cells
    row_bits: uint64
    even_rows: np.ndarray
    even_columns: uint64  # the same bits in every word

    @staticmethod
    def of(rules: SnakeSettings) -> "Layout":
        size, row_bits = rules.board_size, rules.board_size + 1
        words = -(-size // (64 // row_bits))
        y, x = np.indices((size, size), uint64)
        word, bit = y % uint64(words), uint64(1) << y // uint64(words) * uint64(row_bits) + x

        def cells(where: Any) -> np.ndarray:
            return np.array([np.bitwise_or.reduce(bit[where & (word == i)]) for i in range(words)])

        places = np.pad(word, 1).ravel(), np.pad(bit, 1).ravel()
        return Layout(
            *places, cells(True), uint64(row_bits), cells(y % 2 == 0), cells(x % 2 == 0)[0]
        )


@intrinsic
def _popcount(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@inlined
def has(layout: Layout, cells: np.ndarray, cell: int) -> bool:
    return cells[layout.word[uint64(cell)]] & layout.bit[uint64(cell)] != 0


@inlined
def flip(layout: Layout, cells: np.ndarray, cell: int) -> None:
    cells[layout.word[uint64(cell)]] ^= layout.bit[uint64(cell)]


@inlined
def only(layout: Layout, cells: np.ndarray, cell: int) -> None:
    word, bit = layout.word[uint64(cell)], layout.bit[uint64(cell)]
    for i in range(len(cells)):
        cells[i] = bit if uint64(i) == word else uint64(0)


@inlined
def count(cells: np.ndarray) -> int:
    total = 0
    for i in range(len(cells)):
        total += _popcount(cells[i])
    return total


@inlined
def count_outside(cells: np.ndarray, region: np.ndarray) -> int:
    total = 0
    for i in range(len(cells)):
        total += _popcount(cells[i] & ~region[i])
    return total


@inlined
def grow(layout: Layout, cells: np.ndarray, within: np.ndarray) -> bool:
    """Add the neighbours that are `within`. Were there any?"""
    last, one, added = len(cells) - 1, uint64(1), uint64(0)
    above, word, after_last = cells[last] << layout.row_bits, cells[0], cells[0] >> layout.row_bits
    for i in range(last + 1):
        below = cells[i + 1] if i < last else after_last
        new = (word << one | word >> one | above | below) & within[i] & ~word
        cells[i], added = word | new, added | new
        above, word = word, below
    return bool(added != 0)


@inlined
def follow_lanes(layout: Layout, cells: np.ndarray, within: np.ndarray) -> bool:
    """As `grow`, but only the neighbours to which the one-way lanes lead."""
    last, one, added, up = len(cells) - 1, uint64(1), uint64(0), layout.even_columns
    above, word, after_last = cells[last] << layout.row_bits, cells[0], cells[0] >> layout.row_bits
    for i in range(last + 1):
        below, right = cells[i + 1] if i < last else after_last, layout.even_rows[i]
        new = (word << one & right | word >> one & ~right | below & up | above & ~up) & within[i]
        cells[i], added = word | new, added | new & ~word
        above, word = word, below
    return bool(added != 0)
