"""Sets of cells [P, E, cells], and flood fills through them."""

from collections.abc import Callable

import torch
from torch import Tensor

from flappy.games.snake.rules import SnakeRules, SnakeState, at, put
from flappy.games.state import constant


def moves_ahead(
    rules: SnakeRules, state: SnakeState, turns: tuple[int, ...]
) -> tuple[Tensor, Tensor]:
    """The heading and the head's cell after each turn, [P, E, 3]."""
    headings = (state.heading[..., None] + constant(turns, state.head.device)) % 4
    return headings, state.head[..., None] + constant(rules.strides, state.head.device)[headings]


def to_food(rules: SnakeRules, state: SnakeState, cells: Tensor) -> Tensor:
    """Steps from these cells [P, E, N], if nothing is in the way."""
    food, pitch = state.food[..., None], rules.pitch
    return (cells % pitch - food % pitch).abs() + (cells // pitch - food // pitch).abs()


def only(state: SnakeState, cell: Tensor, asked: Tensor) -> Tensor:
    """The set of this one cell; or the empty set, where it is not `asked` for."""
    return put(torch.zeros_like(state.free), cell, asked)


def shifted(cells: Tensor, stride: int) -> Tensor:
    """With `stride` added to each cell's number."""
    return torch.nn.functional.pad(cells, (stride, -stride))


def grown(rules: SnakeRules, cells: Tensor) -> Tensor:
    """These cells and their neighbours."""
    beside = shifted(cells, 1) | shifted(cells, -1)
    return cells | beside | shifted(cells, rules.pitch) | shifted(cells, -rules.pitch)


def flood(region: Tensor, within: Tensor, grow: Callable[[Tensor], Tensor]) -> Tensor:
    """Grow the region for as long as it gains cells `within`."""
    growing = region.any(-1)
    while growing.any():
        region, before = grow(region) & within, region
        growing = (region != before).any(-1)
    return region


def wait_for(state: SnakeState, cells: Tensor, asked: Tensor) -> Tensor:
    """Moves until the body leaves one of these cells, but at most its length."""
    wait, searching = state.length * ~asked, asked
    while searching.any():
        wait = wait + searching
        searching = searching & (wait < state.length) & ~at(cells, state.body(wait))
    return wait
