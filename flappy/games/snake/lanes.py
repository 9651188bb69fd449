"""The `lanes` observation, and the counter that trains with it, as tensor operations.

Even rows lead right and odd rows left; even columns lead up and odd columns down. A snake that
keeps to these lanes is hardly ever trapped. Where both of its lanes are free it is at a *fork*.
docs/snake.md defines each value.
"""

from dataclasses import replace

import torch
from torch import Tensor, where

from flappy.games.snake.regions import flood, moves_ahead, only, shifted, to_food, wait_for
from flappy.games.snake.rules import FOREVER, SnakeRules, SnakeState, at, put
from flappy.games.snake.settings import FATAL, STRAIGHT, TURNS
from flappy.games.state import constant, maybe_any


def observe(rules: SnakeRules, state: SnakeState) -> Tensor:
    """The values for each move, [P, E, 3, values]."""
    device, pitch = state.head.device, rules.pitch
    head, length = state.head[..., None], state.length[..., None]
    strides = constant(rules.strides, device)
    (headings, cells) = moves_ahead(rules, state, TURNS)
    (x, y) = (head % pitch - 1, head // pitch - 1)
    across, along = where(headings % 2 == 0, y, x + 1), where(headings % 2 == 0, x, y)
    in_lane, free = across % 2 == headings // 2, at(state.free, cells)

    def taken(ahead: int, left: int) -> Tensor:
        near = cells + ahead * strides[headings] + left * strides[(headings + 1) % 4]
        return state.taken_at(near.clamp(0, pitch**2 - 1))

    around = torch.stack([taken(1, 0), taken(0, 1), taken(0, -1)])
    (ahead, left, right), body = around > 0, around * (around < FOREVER) / length
    ahead_left, ahead_right = taken(1, 1) > 0, taken(1, -1) > 0
    values = [
        *(torch.zeros_like(cells), torch.zeros_like(cells)),
        torch.arange(3, device=device) == STRAIGHT,
        along % 2 == headings // 2,
        to_food(rules, state, cells) < to_food(rules, state, head),
        length * (2 / rules.area),
        state.hunger[..., None] * (2 / rules.hunger_limit),
        *(ahead, left.int() + right, ahead_left.int() + ahead_right),
        (around == FOREVER).any(0),
        where(ahead, ~left & ~right, (ahead_left & ~left) | (ahead_right & ~right)),
        *(body[0], body[1:].amax(0)),
        *_at_a_fork(rules, state, headings, (in_lane & free).sum(-1) == 2),
    ]
    seen = torch.stack([value.float().expand_as(cells) for value in values], dim=-1)
    flag = FATAL * (torch.arange(len(values), device=device) == free[..., None])
    return where((in_lane & free)[..., None], seen, flag)


def _at_a_fork(
    rules: SnakeRules, state: SnakeState, headings: Tensor, fork: Tensor
) -> list[Tensor]:
    """What each of two free lanes means for the food, and for the cells that it leaves behind."""
    limit, pitch, head = rules.hunger_limit, rules.pitch, state.head
    along_row = head + where(head // pitch % 2 == 1, 1, -1)  # the border is row -1
    along_column = head + where(head % pitch % 2 == 1, -pitch, pitch)
    both_ways = (along_row, along_column), (along_column, along_row)

    def by_move(for_row: Tensor, for_column: Tensor) -> Tensor:
        return where(headings % 2 == 0, for_row[..., None], for_column[..., None])

    paths = [_path_to_food(rules, state, cell, fork) for cell, _ in both_ways]
    sizes, waits = zip(*(_cut_off(rules, state, *cells, fork) for cells in both_ways), strict=True)
    longer, size, wait = by_move(*paths) > by_move(*paths[::-1]), by_move(*sizes), by_move(*waits)
    arrival = state.hunger[..., None] + by_move(*paths)
    values = [longer, arrival * (2 / limit), longer * arrival * (2 / limit)]
    values += [longer & (arrival >= limit), size > 0, size * (2 / limit), wait * (1 / limit)]
    return [value * fork[..., None] for value in (*values, 3 * wait > 2 * limit)]


def _path_to_food(rules: SnakeRules, state: SnakeState, cell: Tensor, asked: Tensor) -> Tensor:
    """Its steps along the lanes, by way of this cell, while the tail makes room."""
    reached, within, path = only(state, cell, asked), state.free, torch.ones_like(state.length)
    searching = asked & (cell != state.food)
    for steps in range(1, rules.horizon):
        if not searching.any():
            break
        within = _after_moves(state, within, steps)
        reached, path = reached | (_led_to(rules, reached) & within), path + searching
        searching = searching & ~at(reached, state.food)
    return path


def _cut_off(
    rules: SnakeRules, state: SnakeState, cell: Tensor, other: Tensor, asked: Tensor
) -> tuple[Tensor, Tensor]:
    """How many cells only the other lane leads to, and the moves until the body opens them."""
    region, growing, apart = only(state, cell, asked), asked, asked
    while growing.any():
        region, before = region | (_led_to(rules, region) & state.free), region
        apart = apart & ~at(region, other)
        growing = apart & (region != before).any(-1)
    rest = flood(
        only(state, other, apart), state.free & ~region, lambda cells: cells | _led_to(rules, cells)
    )
    return rest.sum(-1), wait_for(state, _led_to(rules, rest), apart) * apart


def with_safe_food(rules: SnakeRules, before: SnakeState, after: SnakeState) -> SnakeState:
    """Count each food at the `chance` of having come so far without starving.

    A long game ends by one unlucky food, which tells evolution little. The risks that it took
    along the way tell it much more. The chance falls at each meal by the share of the free cells
    that are too far away for the next food, and by a little if this meal came late.
    """
    assert before.chance is not None and before.safe_food is not None
    if not maybe_any(ate := after.length > before.length):
        return after
    limit, free = rules.hunger_limit, after.free
    reached, within, searching = only(after, after.head, ate), free, ate
    for steps in range(9 * rules.horizon // 10):
        if not searching.any():
            break
        reached = reached | (_led_to(rules, reached) & within)
        within, searching = _after_moves(after, within, steps + 1), ate & (free & ~reached).any(-1)
    chance = before.chance.long()
    chance = chance - chance * (free & ~reached).sum(-1) // free.sum(-1).clamp(min=1)
    chance = chance - chance * (before.hunger - 2 * limit // 3).clamp(min=0) // (3 * limit)
    return replace(
        after,
        chance=where(ate, chance.int(), before.chance),
        safe_food=before.safe_food + ate * before.chance,
    )


def _after_moves(state: SnakeState, free: Tensor, moves: int) -> Tensor:
    """From the cells that are free one move sooner, if the snake eats nothing more."""
    return put(free, state.body(state.length.clamp(max=moves)), torch.ones_like(state.length))


def _led_to(rules: SnakeRules, cells: Tensor) -> Tensor:
    """The cells to which the lanes lead from these."""
    number, pitch = torch.arange(rules.pitch**2, device=cells.device), rules.pitch
    even_row, even_column = number // pitch % 2 == 1, number % pitch % 2 == 1  # the border is −1
    along_rows = where(even_row, shifted(cells, 1), shifted(cells, -1))
    return along_rows | where(even_column, shifted(cells, -pitch), shifted(cells, pitch))
