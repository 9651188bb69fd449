"""What a snake observes, as tensor operations. docs/snake.md defines each value."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, where

from flappy.games.snake import lanes
from flappy.games.snake.regions import flood, grown, moves_ahead, only, to_food, wait_for
from flappy.games.snake.rules import FOREVER, SnakeRules, SnakeState, at
from flappy.games.snake.settings import FATAL, HEADINGS, LEFT, RIGHT, STRAIGHT, TURNS
from flappy.games.state import constant

_CLASSIC_ORDER = (TURNS[STRAIGHT], TURNS[LEFT], TURNS[RIGHT])


@dataclass(frozen=True)
class SnakeSenses(SnakeRules):
    def step(self, state: SnakeState, action: Tensor) -> SnakeState:
        past = (
            None if state.past is None else self.frame_stack.push(state.past, picture(self, state))
        )
        after = replace(super().step(state, action), past=past)
        return after if state.chance is None else lanes.with_safe_food(self, state, after)

    def observe(self, state: SnakeState) -> Tensor:
        if self.observation == "view":
            return self.frame_stack.seen(state.past, picture(self, state))
        senses = {
            "classic": classic,
            "lookahead": lookahead,
            "lanes": lanes.observe,
            "frame": frame,
        }
        return senses[self.observation](self, state)


def classic(rules: SnakeRules, state: SnakeState) -> Tensor:
    _, cells = moves_ahead(rules, state, _CLASSIC_ORDER)
    free, rooms = at(state.free, cells), []
    region, room = torch.zeros_like(state.free), torch.zeros_like(state.length)
    for cell, is_free in zip(cells.unbind(-1), free.unbind(-1), strict=True):
        elsewhere = is_free & ~at(region, cell)  # mostly, one flood serves all three moves
        region = where(elsewhere[..., None], only(state, cell, elsewhere), region)
        room = where(elsewhere, 1, room)
        growing = elsewhere & (room < state.length)
        while growing.any():
            region = grown(rules, region) & state.free
            room, before = region.sum(-1, dtype=torch.int32), room
            growing = (before < room) & (room < state.length)
        rooms.append(room.clamp(max=state.length) * is_free / state.length)
    food, tail = _sides(rules, state, state.food), _sides(rules, state, state.body(1))
    return torch.cat([food, ~free, tail, torch.stack(rooms, dim=-1)], dim=-1)


def _survey(rules: SnakeRules, state: SnakeState, cells: Tensor) -> tuple[Tensor, ...]:
    """The path to the food, the room and the wait of these cells [P, E, 3]; and the food's wait."""

    def measured(region: Tensor) -> tuple[Tensor, Tensor]:
        room = region.sum(-1, dtype=torch.int32)
        return room[..., None], wait_for(state, grown(rules, region), room > 0)[..., None]

    region = only(state, state.food, at(state.free, state.food))
    path, growing = torch.zeros_like(cells, dtype=torch.int32), region.any(-1)
    while growing.any():
        path += ~at(region, cells)
        region, before = grown(rules, region) & state.free, region
        growing = (region != before).any(-1)
    known, (room, food_wait) = at(region, cells), measured(region)
    path, room, wait = where(known, path, FOREVER), room * known, food_wait.expand_as(path)

    free = at(state.free, cells)
    for move in range(3):  # one that is cut off from the food needs a flood of its own
        cut_off = (free & ~known)[..., move]
        seed = only(state, cells[..., move], cut_off)
        region = flood(seed, state.free, lambda cells: grown(rules, cells))
        inside, (its_room, its_wait) = cut_off[..., None] & at(region, cells), measured(region)
        known = known | inside
        room = where(inside, its_room, room)
        wait = where(inside, its_wait, wait)
    return path, room, wait, food_wait


def lookahead(rules: SnakeRules, state: SnakeState) -> Tensor:
    headings, cells = moves_ahead(rules, state, TURNS)
    head, length = state.head[..., None], state.length[..., None]
    strides, pitch = constant(rules.strides, cells.device), rules.pitch
    path, room, wait, food_wait = _survey(rules, state, cells)
    reaches = path < FOREVER

    def taken(ahead: int, left: int) -> Tensor:
        near = cells + ahead * strides[headings] + left * strides[(headings + 1) % 4]
        return state.taken_at(near.clamp(0, pitch**2 - 1))

    around = taken(1, 0), taken(0, 1), taken(0, -1)
    ahead, left, right = (cell > 0 for cell in around)
    ahead_left, ahead_right = taken(1, 1) > 0, taken(1, -1) > 0
    splits = where(ahead, ~left & ~right, (ahead_left & ~left) | (ahead_right & ~right))
    line = where(headings % 2 == 0, head // pitch + 1, head % pitch)
    action = torch.arange(3, device=cells.device)
    values = [
        torch.zeros_like(room),
        action == STRAIGHT,
        action == LEFT,
        line % 2 == headings // 2,
        to_food(rules, state, cells) < to_food(rules, state, head),
        reaches,
        reaches & (path == path.amin(-1, keepdim=True)),
        reaches * (path * (1 / (2 * rules.board_size))).clamp(max=2),
        ~reaches * (food_wait * (2 / rules.hunger_limit)),
        room / (rules.area - length).clamp(min=1),
        room == room.amax(-1, keepdim=True),
        wait == 1,
        wait < room,
        wait / length,
        *(ahead, left, right, ahead_left, ahead_right, splits),
        *(cell * (cell < FOREVER) / length for cell in around),
        length * (2 / rules.area),
        state.hunger[..., None] * (2 / rules.hunger_limit),
    ]
    seen = torch.stack([value.float().expand_as(room) for value in values], dim=-1)
    fatal = FATAL * (torch.arange(len(values), device=cells.device) == 0)
    return where(at(state.free, cells)[..., None], seen, fatal)


def frame(rules: SnakeRules, state: SnakeState) -> Tensor:
    """Draw walls and body, the head, and the food, facing right: [P, E, 3, pitch, pitch]."""
    cell = torch.arange(rules.pitch**2, device=state.head.device)
    board = cell.view(rules.pitch, rules.pitch)
    shown = torch.stack([board.rot90(turns).flatten() for turns in range(4)])  # [heading, place]
    body = (state.taken.gather(2, shown[state.heading]) / state.length[..., None]).clamp(max=1)
    head, food = (shown.argsort()[state.heading, c, None] for c in (state.head, state.food))
    return torch.stack([body, cell == head, cell == food], 2).unflatten(3, board.shape)


def picture(rules: SnakeRules, state: SnakeState) -> Tensor:
    """Draw the cells around the head, turned so that it faces right: [P, E, 4, rows, columns].

    The channels are walls and body, the body's age, the food, and the one-way lanes.
    """
    device, pitch = state.head.device, rules.pitch
    left = torch.arange(rules.view_rows, device=device)[:, None] - rules.view_rows // 2
    ahead = torch.arange(rules.view_columns, device=device) - (rules.view_columns - 1) // 2
    dx, dy = constant(HEADINGS, device)[state.heading][..., None, None].unbind(2)
    head, food, length = (t[..., None, None] for t in (state.head, state.food, state.length))
    x, y = head % pitch + ahead * dx - left * dy, head // pitch + ahead * dy + left * dx
    cells = y.clamp(0, pitch - 1) * pitch + x.clamp(0, pitch - 1)
    taken = state.taken_at(cells.flatten(2)).view_as(cells)

    to_x, to_y = food % pitch - head % pitch, food // pitch - head // pitch
    food_ahead = (to_x * dx + to_y * dy).clamp(ahead[0], ahead[-1])  # at the edge, if beyond it
    food_left = (to_y * dx - to_x * dy).clamp(left[0], left[-1])
    east, south = 2 * (y % 2) - 1, 1 - 2 * (x % 2)  # which way a cell's row and its column lead
    lanes = (east * (dx - dy) + south * (dx + dy)) * 0.5  # ahead or back, plus left or right
    age = taken * (taken < FOREVER) / length
    return torch.stack([taken > 0, age, (ahead == food_ahead) & (left == food_left), lanes], 2)


def _sides(rules: SnakeRules, state: SnakeState, cell: Tensor) -> Tensor:
    """Whether the cell is mostly ahead, to the left, or to the right: [P, E, 3]."""
    dx, dy = constant(HEADINGS, cell.device)[state.heading].unbind(-1)
    x = cell % rules.pitch - state.head % rules.pitch
    y = cell // rules.pitch - state.head // rules.pitch
    forward, left = x * dx + y * dy, y * dx - x * dy
    return torch.stack([forward > left.abs(), left > forward.abs(), -left > forward.abs()], dim=-1)
