"""The one-layer conv network as a few table look-ups a step.

A frame is background, a few pipes and one bird cell. While no window sees two pipes,

    logit = a term for each pipe (its column, its gap)
          + a term for the bird (its row, and the pipe beside it if there is one),

where the bird's term includes the empty frame's logit. Each individual's terms are computed once.
"""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from flappy.checks.errors import Unsupported
from flappy.games.bird import frame
from flappy.games.bird.brains import MAX_LANES, Brain
from flappy.games.bird.frame import Grid, left_column
from flappy.games.bird.kernel import Flock
from flappy.games.bird.pipes import Pipes, pipes_at
from flappy.games.bird.rules import BirdRules, BirdState
from flappy.games.bird.settings import Units
from flappy.games.interfaces import LookUp
from flappy.kernels import inlined
from flappy.models import Network, Population
from flappy.models.conv_terms import EMPTY, WIDTH, Difference, Terms, term_tables, term_tensors
from flappy.models.dense import DenseNetwork

_MAX_KERNEL_SIZE = 5
_MAX_CELLS_COMPARED = 100_000_000


class Layout(NamedTuple):
    """Where each term is. A *gap* is a gap's row, counted from the highest possible one."""

    grid: Grid
    reach: int  # the bird shares windows with cells this many columns away
    gaps: int
    first_pipe_term: int  # + (left + pipe_columns - 1) * gaps + gap
    first_bird_term: int  # + bird row, with no pipe beside it
    first_beside_term: int  # + ((left - first_beside_column) * gaps + gap) * rows + bird row
    first_beside_column: int
    row_of_y: np.ndarray  # by y - ceiling
    gap_of_top: np.ndarray  # by gap_top - gap_top_min


def plan(rules: BirdRules, network: Network) -> tuple[Layout, Terms]:
    if not isinstance(network, DenseNetwork) or len(network.layers) != 2 or not network.is_conv:
        raise Unsupported("the conv kernel takes one entry in model.filters, and no hidden")
    if rules.observation != "frame" or network.layers[0].stride != 1:
        raise Unsupported("the conv kernel takes game.observation=frame and model.stride=1")
    return _plan(rules, network.layers[0].weight_shape[-1])


@functools.lru_cache(maxsize=4)
def _plan(rules: BirdRules, kernel_size: int) -> tuple[Layout, Terms]:
    u, grid, reach = rules.units, rules.grid, kernel_size - 1
    if u.spacing * grid.columns // u.width - grid.pipe_columns < 2 * reach:
        raise Unsupported(
            "game.pipe_spacing puts two pipes in one conv window, or both beside the bird"
        )
    tops = u.gap_top_min + torch.arange((u.gap_choices - 1) * u.gap_top_step + 1)
    gap_rows, gap_of_top = frame.gap_row(u, grid, tops).unique(return_inverse=True)
    lefts = range(1 - grid.pipe_columns, grid.columns)
    beside = range(grid.bird_column - reach - grid.pipe_columns + 1, grid.bird_column + reach + 1)
    first_bird_term = 1 + len(lefts) * len(gap_rows)
    first_beside_term = first_bird_term + grid.rows
    count = first_beside_term + len(beside) * len(gap_rows) * grid.rows
    if kernel_size > _MAX_KERNEL_SIZE or count * grid.rows * grid.columns > _MAX_CELLS_COMPARED:
        raise Unsupported("the frame or model.kernel_size is too large for the conv kernel")

    def picture(bird: Tensor, left: int | None, gap: Tensor) -> Tensor:
        left, gap = (grid.columns, gap[:1]) if left is None else (left, gap)  # out of sight
        return frame.draw(grid, bird, [left], gap.expand_as(bird)[:, None])

    def differences() -> Iterator[Difference]:
        rows, no_bird = torch.arange(grid.rows), torch.full_like(gap_rows, -1)
        empty = picture(no_bird[:1], None, gap_rows)
        for left in lefts:
            yield Difference(picture(no_bird, left, gap_rows), empty, None)
        yield Difference(picture(rows, None, gap_rows), empty, EMPTY)
        for left in beside:
            for gap in gap_rows[:, None]:
                without_bird = picture(no_bird[:1], left, gap)
                yield Difference(picture(rows, left, gap), without_bird, EMPTY)

    row_of_y = frame.bird_row(u, grid, torch.arange(u.ceiling, u.floor + 1))
    layout = Layout(
        grid,
        reach,
        len(gap_rows),
        1,
        first_bird_term,
        first_beside_term,
        beside.start,
        row_of_y.to(torch.uint8).numpy(),
        gap_of_top.to(torch.uint16).numpy(),
    )
    return layout, Terms.of(differences(), (grid.rows, grid.columns), kernel_size)


def look_up(rules: BirdRules, network: Network) -> LookUp:
    """The same sums as `ConvBrain.decide`, as tensor code for the compiler."""
    layout, terms = plan(rules, network)
    assert isinstance(network, DenseNetwork)
    u, grid, gap_of_top = rules.units, rules.grid, torch.from_numpy(layout.gap_of_top.astype(int))

    def logits(state: BirdState, term: Callable[[Tensor], Tensor]) -> Tensor:
        total, bird_term = torch.zeros(state.y.shape), torch.tensor(layout.first_bird_term)
        gaps = gap_of_top[state.gap_tops - u.gap_top_min].unbind(-1)
        lefts = frame.left_columns(u, grid, pipes_at(u, state.time), rules.window)
        for left, gap in zip(lefts, gaps, strict=True):
            visible = (-grid.pipe_columns < left) & (left < grid.columns)
            pipe_term = layout.first_pipe_term + (left + grid.pipe_columns - 1) * layout.gaps + gap
            total = total + visible * term(pipe_term)
            place = left - layout.first_beside_column
            if visible & (place >= 0) & (left <= grid.bird_column + layout.reach):
                bird_term = layout.first_beside_term + (place * layout.gaps + gap) * grid.rows
        return total + term(bird_term + frame.bird_row(u, grid, state.y))

    return LookUp(functools.partial(term_tensors, network, terms), logits)


class ConvMemory(NamedTuple):
    layout: Layout
    tables: np.ndarray  # flat; term t of a lane's individual is at start[lane] + t * WIDTH
    table_size: int
    start: np.ndarray  # [lanes]


class ConvBrain(Brain):
    def __init__(self, rules: BirdRules, population: Population) -> None:
        self.window = rules.window
        assert isinstance(population.network, DenseNetwork)
        self._network = population.network
        self._genomes = population.genomes.contiguous().numpy()
        self._layout, self._terms = plan(rules, self._network)

    def memory(self, individuals: slice) -> ConvMemory:
        tables = term_tables(self._network, self._terms, self._genomes[individuals])
        start = np.zeros(MAX_LANES, np.uint64)
        return ConvMemory(self._layout, tables.ravel(), tables[0].size, start)

    @staticmethod
    @inlined
    def seat(memory: ConvMemory, lane: int, individual: int) -> None:
        memory.start[lane] = individual // WIDTH * memory.table_size + individual % WIDTH

    @staticmethod
    @inlined
    def decide(u: Units, memory: ConvMemory, flock: Flock, count: int, pipes: Pipes) -> None:
        layout, grid = memory.layout, memory.layout.grid
        for lane in range(count):
            flock.logit[lane] = 0
        bird_term, beside_row, gap_stride = layout.first_bird_term, flock.next_row, 0
        for row in range(max(0, flock.next_row - pipes.score), len(flock.gap_tops)):
            left = left_column(u, grid, pipes.x + (row - flock.next_row) * u.spacing)
            if not -grid.pipe_columns < left < grid.columns:
                continue
            pipe_term = layout.first_pipe_term + (left + grid.pipe_columns - 1) * layout.gaps
            for lane in range(count):
                gap = _at(layout.gap_of_top, flock.gap_tops[row, lane] - u.gap_top_min)
                flock.logit[lane] += _term(memory, lane, pipe_term + gap)
            if layout.first_beside_column <= left <= grid.bird_column + layout.reach:
                place = left - layout.first_beside_column
                bird_term = layout.first_beside_term + place * layout.gaps * grid.rows
                beside_row, gap_stride = row, grid.rows
        for lane in range(count):
            gap = _at(layout.gap_of_top, flock.gap_tops[beside_row, lane] - u.gap_top_min)
            bird_row = _at(layout.row_of_y, flock.y[lane] - u.ceiling)
            flock.logit[lane] += _term(memory, lane, bird_term + gap * gap_stride + bird_row)


@inlined
def _at(array: np.ndarray, index: int) -> int:
    """An unsigned index spares numba's test for a negative one."""
    return array[np.uint64(index)]


@inlined
def _term(memory: ConvMemory, lane: int, term: int) -> float:
    return memory.tables[memory.start[lane] + np.uint64(term * WIDTH)]
