"""What a snake observes, as tensor operations. docs/snake.md defines each value."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, where

from flappy.games.snake import lanes
from flappy.games.snake.rules import FOREVER, SnakeRules, SnakeState, at
from flappy.games.snake.settings import FATAL, HEADINGS, LEFT, RIGHT, STRAIGHT, TURNS
from flappy.games.state import constant, maybe_any

_CLASSIC_ORDER = (TURNS[STRAIGHT], TURNS[LEFT], TURNS[RIGHT])


@dataclass(frozen=True)
class SnakeSenses(SnakeRules):
    def step(self, state: SnakeState, action: Tensor) -> SnakeState:
        past = None if state.past is None else self.film.wound(state.past, picture(self, state))
        after = replace(super().step(state, action), past=past)
        return after if state.chance is None else lanes.with_safe_food(self, state, after)

    def observe(self, state: SnakeState) -> Tensor:
        if self.observation == "view":
            return self.film.seen(state.past, picture(self, state))
        senses = {
            "classic": classic,
            "lookahead": lookahead,
            "lanes": lanes.observe,
            "frame": frame,
        }
        return senses[self.observation](self, state)


def classic(rules: SnakeRules, state: SnakeState) -> Tensor:
    _, cells = _moves(rules, state, _CLASSIC_ORDER)
    regions, _ = _flood(rules, state, cells)
    length = state.length[..., None]
    tail = (state.taken == 1).byte().argmax(-1)
    values = [
        _sides(rules, state, state.food),
        at(state.taken, cells) > 0,
        _sides(rules, state, tail),
        regions.sum(-1).clamp(max=length) / length,
    ]
    return torch.cat(values, dim=-1)


def lookahead(rules: SnakeRules, state: SnakeState) -> Tensor:
    headings, cells = _moves(rules, state, TURNS)
    head, food, length = state.head[..., None], state.food[..., None], state.length[..., None]
    strides, pitch = constant(rules.strides, cells.device), rules.pitch

    # Three floods from the moves, and a fourth from the food.
    regions, distances = _flood(rules, state, torch.cat([cells, food], dim=-1))
    waits = where(_grown(regions, pitch), state.taken[:, :, None], 0)
    waits = waits.masked_fill(waits == 0, FOREVER).amin(-1).clamp(max=length)
    room, wait, food_wait = regions[:, :, :3].sum(-1), waits[..., :3], waits[..., 3:]
    reaches = at(regions[:, :, 3], cells)
    path = where(reaches, at(distances[:, :, 3], cells), FOREVER)

    def taken(ahead: int, left: int) -> Tensor:
        near = cells + ahead * strides[headings] + left * strides[(headings + 1) % 4]
        return at(state.taken, near.clamp(0, pitch**2 - 1))

    def to_food(cell: Tensor) -> Tensor:
        return (cell % pitch - food % pitch).abs() + (cell // pitch - food // pitch).abs()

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
        to_food(cells) < to_food(head),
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
    return where(at(state.taken, cells)[..., None] > 0, fatal, seen)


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
    taken = at(state.taken, y.clamp(0, pitch - 1) * pitch + x.clamp(0, pitch - 1))

    to_x, to_y = food % pitch - head % pitch, food // pitch - head // pitch
    food_ahead = (to_x * dx + to_y * dy).clamp(ahead[0], ahead[-1])  # at the edge, if beyond it
    food_left = (to_y * dx - to_x * dy).clamp(left[0], left[-1])
    east, south = 2 * (y % 2) - 1, 1 - 2 * (x % 2)  # which way a cell's row and its column lead
    lanes = (east * (dx - dy) + south * (dx + dy)) * 0.5  # ahead or back, plus left or right
    age = taken * (taken < FOREVER) / length
    return torch.stack([taken > 0, age, (ahead == food_ahead) & (left == food_left), lanes], 2)


def _moves(rules: SnakeRules, state: SnakeState, turns: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """The heading and the head's cell after each turn, [P, E, 3]."""
    headings = (state.heading[..., None] + constant(turns, state.head.device)) % 4
    return headings, state.head[..., None] + constant(rules.strides, state.head.device)[headings]


def _sides(rules: SnakeRules, state: SnakeState, cell: Tensor) -> Tensor:
    """Whether the cell is mostly ahead, to the left, or to the right: [P, E, 3]."""
    dx, dy = constant(HEADINGS, cell.device)[state.heading].unbind(-1)
    x = cell % rules.pitch - state.head % rules.pitch
    y = cell // rules.pitch - state.head // rules.pitch
    forward, left = x * dx + y * dy, y * dx - x * dy
    return torch.stack([forward > left.abs(), left > forward.abs(), -left > forward.abs()], dim=-1)


def _flood(rules: SnakeRules, state: SnakeState, starts: Tensor) -> tuple[Tensor, Tensor]:
    """Find the free cells that each of N starts can reach [P, E, N, cells], and the distances."""
    free = (state.taken == 0)[:, :, None]
    reached = free & (torch.arange(free.shape[-1], device=free.device) == starts[..., None])
    distances, edge = torch.zeros_like(reached, dtype=torch.int16), reached
    for _ in range(rules.area):
        if not maybe_any(edge):
            break
        distances += ~reached
        edge = _grown(edge, rules.pitch) & free & ~reached
        reached = reached | edge
    return reached, distances


def _grown(cells: Tensor, pitch: int) -> Tensor:
    """These cells and their neighbours."""
    grown = cells.clone()
    for stride in (1, pitch):
        grown[..., stride:] |= cells[..., :-stride]
        grown[..., :-stride] |= cells[..., stride:]
    return grown
