"""One snake's `lanes` observation and safe food, as lanes.py has them."""

import numpy as np
from numpy import float32

from flappy.games.snake.bitboard import count, count_outside, flip, follow_lanes, has, only
from flappy.games.snake.settings import FATAL, OBSERVATIONS, STRAIGHT, TURNS
from flappy.games.snake.world import (
    World,
    body,
    next_cell,
    taken_by_body,
    to_food,
    until_the_region_opens,
)
from flappy.kernels import inlined

_VALUES = len(OBSERVATIONS["lanes"])


@inlined
def observe(world: World, episode: int, out: np.ndarray, first_lane: int) -> None:
    snake, free, layout = world.episodes[episode], world.free[episode], world.layout
    x, y, first, second = world.xs[snake.head], world.ys[snake.head], -1, -1
    for row in range(_VALUES):
        out[row, first_lane] = out[row, first_lane + 1] = out[row, first_lane + 2] = 0
    for action in range(3):
        lane, heading = first_lane + action, snake.heading + TURNS[action] & 3
        forward, leftward = world.strides[heading], world.strides[heading + 1 & 3]
        cell, (across, along) = snake.head + forward, (x + 1, y) if heading & 1 else (y, x)
        is_free = has(layout, free, cell)
        if not is_free or across & 1 != heading >> 1:
            out[int(is_free), lane] = FATAL
            continue
        first, second = action, first
        around = cell + forward, cell + leftward, cell - leftward
        ahead, left = not has(layout, free, around[0]), not has(layout, free, around[1])
        right = not has(layout, free, around[2])
        ahead_left = not has(layout, free, cell + forward + leftward)
        ahead_right = not has(layout, free, cell + forward - leftward)
        cuts_a_corner = (ahead_left & (not left)) | (ahead_right & (not right))
        beside = taken_by_body(world, episode, around[1]), taken_by_body(world, episode, around[2])

        out[2, lane], out[3, lane] = action == STRAIGHT, along & 1 == heading >> 1
        out[4, lane] = to_food(world, snake, cell) < to_food(world, snake, snake.head)
        out[5, lane] = float32(snake.length) * float32(2 / world.size**2)
        out[6, lane] = float32(snake.hunger) * float32(2 / world.hunger_limit)
        out[7, lane], out[8, lane], out[9, lane] = ahead, left + right, ahead_left + ahead_right
        out[10, lane] = (
            min(layout.bit[around[0]], layout.bit[around[1]], layout.bit[around[2]]) == 0
        )
        out[11, lane] = not (left | right) if ahead else cuts_a_corner
        out[12, lane] = float32(taken_by_body(world, episode, around[0])) / float32(snake.length)
        out[13, lane] = float32(max(beside)) / float32(snake.length)
    if second >= 0:
        _at_a_fork(world, episode, out, first_lane, (first, second))


@inlined
def _at_a_fork(
    world: World, episode: int, out: np.ndarray, first_lane: int, actions: tuple[int, int]
) -> None:
    snake, limit, paths = world.episodes[episode], world.hunger_limit, world.moves[0]
    cells = next_cell(world, snake, actions[0]), next_cell(world, snake, actions[1])
    for i in range(2):
        paths[i] = _path_to_food(world, episode, cells[i])
    for i in range(2):
        lane, longer = first_lane + actions[i], paths[i] > paths[1 - i]
        arrival = snake.hunger + paths[i]
        out[14, lane], out[15, lane] = longer, float32(arrival) * float32(2 / limit)
        out[16, lane], out[17, lane] = out[15, lane] * longer, longer and arrival >= limit
        size = _cut_off(world, episode, cells[i], cells[1 - i])
        if size > 0:
            follow_lanes(world.layout, world.region, world.layout.whole)
            wait = until_the_region_opens(world, episode)
            out[18, lane], out[19, lane] = 1, float32(size) * float32(2 / limit)
            out[20, lane], out[21, lane] = float32(wait) * float32(1 / limit), 3 * wait > 2 * limit


@inlined
def _begin_a_flood(world: World, episode: int, cell: int) -> None:
    only(world.layout, world.region, cell)
    for i in range(len(world.within)):
        world.within[i] = world.free[episode, i]


@inlined
def _path_to_food(world: World, episode: int, cell: int) -> int:
    """Its steps along the lanes, by way of this cell, while the tail makes room."""
    snake, layout, steps = world.episodes[episode], world.layout, 1
    _begin_a_flood(world, episode, cell)
    while steps < world.horizon and not has(layout, world.region, snake.food):
        if steps <= snake.length:
            flip(layout, world.within, body(world, episode, snake.steps - snake.length + steps))
        follow_lanes(layout, world.region, world.within)
        steps += 1
    return steps


@inlined
def _cut_off(world: World, episode: int, cell: int, other: int) -> int:
    """Count the cells that only the other lane leads to, and leave them in `world.region`."""
    layout, region, free = world.layout, world.region, world.free[episode]
    only(layout, region, cell)
    while follow_lanes(layout, region, free):
        if has(layout, region, other):
            return 0
    for i in range(len(region)):
        world.within[i] = free[i] & ~region[i]
    only(layout, region, other)
    while follow_lanes(layout, region, world.within):
        pass
    return count(region)


@inlined
def count_safe_food(world: World, episode: int) -> None:
    """At a meal, after the snake has grown, and before its hunger and its steps are updated."""
    snake, free, limit = world.episodes[episode], world.free[episode], world.hunger_limit
    _begin_a_flood(world, episode, snake.head)
    cells = too_far = world.size**2 - snake.length
    for steps in range(9 * world.horizon // 10):
        if 0 < steps <= snake.length:
            tail = body(world, episode, snake.steps + 1 - snake.length + steps)
            flip(world.layout, world.within, tail)
        follow_lanes(world.layout, world.region, world.within)
        too_far = count_outside(free, world.region)
        if not too_far:
            break
    snake.safe_food += snake.chance
    snake.chance -= snake.chance * too_far // max(cells, 1)
    snake.chance -= snake.chance * max(snake.hunger - 2 * limit // 3, 0) // (3 * limit)
