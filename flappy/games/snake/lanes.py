"""The `lanes` observation, and the counter that trains with it, as tensor operations.

Even rows lead right and odd rows left; even columns lead up and odd columns down. A snake that
keeps to these lanes is hardly ever trapped. Where both of its lanes are free it is at a *fork*.
docs/snake.md defines each value.
"""

from dataclasses import replace

import torch
from torch import Tensor, where

from flappy.games.snake.rules import FOREVER, SnakeRules, SnakeState, at
from flappy.games.snake.settings import FATAL, STRAIGHT, TURNS
from flappy.games.state import constant, maybe_any


def observe(rules: SnakeRules, state: SnakeState) -> Tensor:
    """The values for each move, [P, E, 3, values]."""
    device, pitch = state.head.device, rules.pitch
    head, food, length = state.head[..., None], state.food[..., None], state.length[..., None]
    strides = constant(rules.strides, device)
    headings = (state.heading[..., None] + constant(TURNS, device)) % 4
    cells, (x, y) = head + strides[headings], (head % pitch - 1, head // pitch - 1)
    across, along = where(headings % 2 == 0, y, x + 1), where(headings % 2 == 0, x, y)
    in_lane, free = across % 2 == headings // 2, at(state.taken, cells) == 0

    def taken(ahead: int, left: int) -> Tensor:
        near = cells + ahead * strides[headings] + left * strides[(headings + 1) % 4]
        return at(state.taken, near.clamp(0, pitch**2 - 1))

    def to_food(cell: Tensor) -> Tensor:
        return (cell % pitch - food % pitch).abs() + (cell // pitch - food // pitch).abs()

    around = torch.stack([taken(1, 0), taken(0, 1), taken(0, -1)])
    (ahead, left, right), body = around > 0, around * (around < FOREVER) / length
    ahead_left, ahead_right = taken(1, 1) > 0, taken(1, -1) > 0
    values = [
        *(torch.zeros_like(cells), torch.zeros_like(cells)),
        torch.arange(3, device=device) == STRAIGHT,
        along % 2 == headings // 2,
        to_food(cells) < to_food(head),
        length * (2 / rules.area),
        state.hunger[..., None] * (2 / rules.hunger_limit),
        *(ahead, left.int() + right, ahead_left.int() + ahead_right),
        (around == FOREVER).any(0),
        where(ahead, ~left & ~right, (ahead_left & ~left) | (ahead_right & ~right)),
        *(body[0], body[1:].amax(0)),
        *_at_a_fork(rules, state, cells, in_lane & free),
    ]
    seen = torch.stack([value.float().expand_as(cells) for value in values], dim=-1)
    flag = FATAL * (torch.arange(len(values), device=device) == free[..., None])
    return where((in_lane & free)[..., None], seen, flag)


def _at_a_fork(rules: SnakeRules, state: SnakeState, cells: Tensor, lanes: Tensor) -> list[Tensor]:
    """What each of two free lanes means for the food, and for the cells that it leaves behind."""
    limit, taken = rules.hunger_limit, state.taken[:, :, None]
    lanes = lanes & (lanes.sum(-1, keepdim=True) == 2)
    regions = starts = lanes[..., None] & (_cells(rules, cells) == cells[..., None])

    food = _cells(rules, cells) == state.food[..., None, None]
    reached, path = starts, torch.ones_like(cells)
    for steps in range(1, rules.horizon):
        if not maybe_any(searching := lanes & ~(reached & food).any(-1)):
            break
        reached, path = _grown(rules, reached, taken <= steps), path + searching
    longer = path > where(lanes, path, FOREVER).amin(-1, keepdim=True)
    arrival = state.hunger[..., None] + path

    for _ in range(rules.area):
        regions, before = _grown(rules, regions, taken == 0), regions
        if not maybe_any(regions != before):
            break
    cut_off = regions.any(2, keepdim=True) & ~regions
    size, beside = cut_off.sum(-1), _grown(rules, cut_off, taken > 0) & (taken > 0)
    wait = where(beside, taken, FOREVER).amin(-1).clamp(max=state.length[..., None]) * (size > 0)
    values = [longer, arrival * (2 / limit), longer * arrival * (2 / limit)]
    values += [longer & (arrival >= limit), size > 0, size * (2 / limit), wait * (1 / limit)]
    return [value * lanes for value in (*values, 3 * wait > 2 * limit)]


def with_safe_food(rules: SnakeRules, before: SnakeState, after: SnakeState) -> SnakeState:
    """Count each food at the `chance` of having come so far without starving.

    A long game ends by one unlucky food, which tells evolution little. The risks that it took
    along the way tell it much more. The chance falls at each meal by the share of the free cells
    that are too far away for the next food, and by a little if this meal came late.
    """
    assert before.chance is not None and before.safe_food is not None
    if not maybe_any(ate := after.length > before.length):
        return after
    limit, free = rules.hunger_limit, after.taken == 0
    reached = _cells(rules, ate) == after.head[..., None]
    for steps in range(9 * rules.horizon // 10):
        if not maybe_any(ate[..., None] & free & ~reached):
            break
        reached = _grown(rules, reached, after.taken <= steps)
    chance = before.chance.long()
    chance = chance - chance * (free & ~reached).sum(-1) // free.sum(-1).clamp(min=1)
    chance = chance - chance * (before.hunger - 2 * limit // 3).clamp(min=0) // (3 * limit)
    return replace(
        after,
        chance=where(ate, chance.int(), before.chance),
        safe_food=before.safe_food + ate * before.chance,
    )


def _cells(rules: SnakeRules, like: Tensor) -> Tensor:
    return torch.arange(rules.pitch**2, device=like.device)


def _grown(rules: SnakeRules, cells: Tensor, within: Tensor) -> Tensor:
    """These cells, and those `within` to which their lanes lead."""
    number, pitch = _cells(rules, cells), rules.pitch
    even_row, even_column = number // pitch % 2 == 1, number % pitch % 2 == 1  # the border is −1
    ways = {1: even_row, -1: ~even_row, -pitch: even_column, pitch: ~even_column}
    led_to = torch.stack([(cells & lane).roll(stride, -1) for stride, lane in ways.items()])
    return cells | (led_to.any(0) & within)
