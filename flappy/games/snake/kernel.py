"""One snake's step and observations, as rules.py and senses.py have them."""

from typing import Any

import numpy as np
from numpy import float32

from flappy.games import WON
from flappy.games.courses import UNSCRIPTED, draw_one, scripted_one
from flappy.games.snake import lanes_kernel
from flappy.games.snake.bitboard import count, flip, grow, has, only
from flappy.games.snake.settings import (
    FATAL,
    LEFT,
    OBSERVATIONS,
    SELF,
    STARVED,
    STRAIGHT,
    TURNS,
    WALL,
)
from flappy.games.snake.world import (
    CLASSIC,
    LANES,
    World,
    body,
    next_cell,
    taken_by_body,
    to_food,
    until_the_region_opens,
)
from flappy.kernels import inlined

_PATH, _ROOM, _WAIT = range(3)  # the rows of `moves`
_NO_PATH = 1_000_000
_LOOKAHEAD_VALUES = len(OBSERVATIONS["lookahead"])


@inlined
def step(world: World, episode: int, action: int) -> None:
    snake, free, layout = world.episodes[episode], world.free[episode], world.layout
    snake.heading = snake.heading + TURNS[action] & 3
    ahead = snake.head + world.strides[snake.heading]
    if not has(layout, free, ahead):
        snake.cause = SELF if layout.bit[ahead] else WALL
        return
    flip(layout, free, ahead)
    tail = body(world, episode, snake.steps + 1 - snake.length)
    snake.head = world.trail[episode, snake.steps + 1 & world.trail.shape[1] - 1] = ahead
    world.entered[episode, ahead] = snake.steps + 2
    if ahead == snake.food:
        snake.length += 1
        if world.observation == LANES:
            lanes_kernel.count_safe_food(world, episode)
        snake.hunger = 0
        if snake.length == world.size**2:
            snake.cause, snake.food = WON, 0
        else:
            snake.food = _new_food(world, snake, free)
    else:
        flip(layout, free, tail)
        snake.hunger += 1
        if snake.hunger >= world.hunger_limit:
            snake.cause = STARVED


@inlined
def _new_food(world: World, snake: Any, free: np.ndarray) -> int:
    cell = scripted_one(world.courses, snake.course, snake.length - 1)
    if cell == UNSCRIPTED:
        choices = world.size**2 - snake.length
        rank = draw_one(world.courses, snake.course, snake.length - 1, choices)
        while rank >= 0:
            cell += 1
            rank -= has(world.layout, free, cell)
    return cell


@inlined
def observe(world: World, episode: int, out: np.ndarray, lane: int) -> None:
    if world.observation == LANES:
        lanes_kernel.observe(world, episode, out, lane)
    elif world.observation == CLASSIC:
        _classic(world, episode, out, lane)
    else:
        _lookahead(world, episode, out, lane)


@inlined
def _sides(world: World, snake: Any, cell: int, out: np.ndarray, row: int, lane: int) -> None:
    x, y = world.xs[cell] - world.xs[snake.head], world.ys[cell] - world.ys[snake.head]
    forward, left = (y, -x) if snake.heading & 1 else (x, y)
    forward, left = (-forward, -left) if snake.heading & 2 else (forward, left)
    out[row, lane] = forward > abs(left)
    out[row + 1, lane] = left > abs(forward)
    out[row + 2, lane] = -left > abs(forward)


@inlined
def _classic(world: World, episode: int, out: np.ndarray, lane: int) -> None:
    snake, free = world.episodes[episode], world.free[episode]
    layout, region, length = world.layout, world.region, snake.length
    _sides(world, snake, snake.food, out, 0, lane)
    _sides(world, snake, body(world, episode, snake.steps + 1 - length), out, 6, lane)
    room = 0
    for side in range(3):
        cell = next_cell(world, snake, (side + STRAIGHT) % 3)
        is_free = has(layout, free, cell)
        if is_free and not (room and has(layout, region, cell)):  # one flood may serve them all
            only(layout, region, cell)
            room = 1
            while room < length and grow(layout, region, free):
                room = count(region)
        out[3 + side, lane] = not is_free
        out[9 + side, lane] = float32(min(room, length) * is_free) / float32(length)


@inlined
def _survey(world: World, episode: int) -> int:
    """Fill in `world.moves`, and return the food's wait."""
    snake, free = world.episodes[episode], world.free[episode]
    layout, region, moves = world.layout, world.region, world.moves
    left = next_cell(world, snake, 0)
    right = next_cell(world, snake, 1)
    ahead = next_cell(world, snake, 2)
    only(layout, region, snake.food)
    to_left = to_right = to_ahead = 0
    while True:
        to_left += not has(layout, region, left)
        to_right += not has(layout, region, right)
        to_ahead += not has(layout, region, ahead)
        if not grow(layout, region, free):
            break

    cells, paths, food_wait = (left, right, ahead), (to_left, to_right, to_ahead), 0
    for action in range(3):
        moves[_PATH, action] = paths[action] if has(layout, region, cells[action]) else _NO_PATH
        moves[_ROOM, action] = 0
    for flood in range(-1, 3):  # the food's region, then that of any move outside it
        if flood >= 0:
            if moves[_ROOM, flood] or not has(layout, free, cells[flood]):
                continue
            only(layout, region, cells[flood])
            while grow(layout, region, free):
                pass
        room = count(region)
        inside = has(layout, region, left), has(layout, region, right), has(layout, region, ahead)
        grow(layout, region, layout.whole)
        wait = until_the_region_opens(world, episode)
        food_wait = wait if flood < 0 else food_wait
        for action in range(3):
            if inside[action]:
                moves[_ROOM, action], moves[_WAIT, action] = room, wait
    return food_wait


@inlined
def _lookahead(world: World, episode: int, out: np.ndarray, first_lane: int) -> None:
    snake, free, layout = world.episodes[episode], world.free[episode], world.layout
    food_wait, moves, area = _survey(world, episode), world.moves, world.size**2
    shortest = min(moves[_PATH, 0], moves[_PATH, 1], moves[_PATH, 2])
    most_room = max(moves[_ROOM, 0], moves[_ROOM, 1], moves[_ROOM, 2])
    per_hunger = float32(2 / world.hunger_limit)

    for action in range(3):
        lane, heading = first_lane + action, snake.heading + TURNS[action] & 3
        path, room, wait = moves[_PATH, action], moves[_ROOM, action], moves[_WAIT, action]
        if room == 0:
            for row in range(_LOOKAHEAD_VALUES):
                out[row, lane] = 0
            out[0, lane] = FATAL
            continue
        forward, leftward = world.strides[heading], world.strides[heading + 1 & 3]
        cell, reaches = snake.head + forward, path != _NO_PATH
        ahead = not has(layout, free, cell + forward)
        left, right = not has(layout, free, cell + leftward), not has(layout, free, cell - leftward)
        ahead_left = not has(layout, free, cell + forward + leftward)
        ahead_right = not has(layout, free, cell + forward - leftward)
        line = world.xs[snake.head] + 1 if heading & 1 else world.ys[snake.head]
        cuts_a_corner = (ahead_left & (not left)) | (ahead_right & (not right))

        out[0, lane] = 0
        out[1, lane] = action == STRAIGHT
        out[2, lane] = action == LEFT
        out[3, lane] = line & 1 == heading >> 1
        out[4, lane] = to_food(world, snake, cell) < to_food(world, snake, snake.head)
        out[5, lane] = reaches
        out[6, lane] = reaches & (path == shortest)
        out[7, lane] = min(float32(path * reaches) * float32(1 / (2 * world.size)), float32(2))
        out[8, lane] = float32(food_wait * (not reaches)) * per_hunger
        out[9, lane] = float32(room) / float32(area - snake.length)
        out[10, lane] = room == most_room
        out[11, lane] = wait == 1
        out[12, lane] = wait < room
        out[13, lane] = float32(wait) / float32(snake.length)
        out[14, lane], out[15, lane], out[16, lane] = ahead, left, right
        out[17, lane], out[18, lane] = ahead_left, ahead_right
        out[19, lane] = not (left | right) if ahead else cuts_a_corner
        for side, near in enumerate((cell + forward, cell + leftward, cell - leftward)):
            out[20 + side, lane] = float32(taken_by_body(world, episode, near)) / float32(
                snake.length
            )
        out[23, lane] = float32(snake.length) * float32(2 / area)
        out[24, lane] = float32(snake.hunger) * per_hunger
