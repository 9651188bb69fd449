"""Snake's rules, as tensor operations.

A step changes only the cells at the two ends of the snake. So the body is not moved along: the
head's moves are numbered, and the body is where the head was on the last few of them.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor, where

from flappy.games.courses import UNSCRIPTED, Courses
from flappy.games.snake.settings import HEADINGS, SELF, STARVED, SURE, TURNS, WALL, SnakeSettings
from flappy.games.state import ALIVE, WON, Outcome, State, constant, maybe_any

FOREVER = 2**15 - 1  # moves until a wall is free
_NEVER_LEFT = 2**31 - 1  # in place of a move's number, for a wall


def at(cells: Tensor, cell: Tensor) -> Tensor:
    """Look up the cells [P, E] or [P, E, N] in boards [P, E, cells]."""
    return cells.gather(2, cell.long().reshape(*cell.shape[:2], -1)).view(cell.shape)


def put(cells: Tensor, cell: Tensor, value: Tensor) -> Tensor:
    """Boards [P, E, cells] in which one cell [P, E] of each has a new value [P, E]."""
    return cells.scatter(2, cell.long()[..., None], value.to(cells.dtype)[..., None])


@dataclass(frozen=True)
class SnakeState(State):
    free: Tensor  # [P, E, cells] bool
    entered: Tensor  # [P, E, cells]: the number of the move on which the head last came here
    trail: Tensor  # [P, E, N]: the head's cell after move number n is at n % N
    vacated: Tensor  # the number of the last move whose cell the tail has left
    head: Tensor  # a cell
    heading: Tensor  # an index into HEADINGS
    food: Tensor  # a cell
    length: Tensor
    hunger: Tensor  # steps since the last food
    past: Tensor | None = field(default=None, kw_only=True)  # the view's earlier pictures
    chance: Tensor | None = field(default=None, kw_only=True)  # these two are for lanes.py
    safe_food: Tensor | None = field(default=None, kw_only=True)

    @property
    def taken(self) -> Tensor:
        """[P, E, cells]: moves until each cell is free. 1 is the tail, and FOREVER a wall."""
        return (self.entered - self.vacated[..., None]).clamp(0, FOREVER)

    def taken_at(self, cells: Tensor) -> Tensor:
        """`taken`, for these cells [P, E, N]."""
        return (at(self.entered, cells) - self.vacated[..., None]).clamp(0, FOREVER)

    def body(self, number: Tensor | int) -> Tensor:
        """The cell [P, E] that will be free after so many moves, from 1 to the length."""
        return at(self.trail, (self.vacated + number) % self.trail.shape[2])


@dataclass(frozen=True)
class SnakeRules(SnakeSettings[SnakeState]):
    causes = ("wall", "self", "starved")
    actions = ("left", "right", "straight")

    def reset(self, courses: Courses, population_size: int) -> SnakeState:
        course = torch.arange(len(courses), device=courses.seeds.device)
        inside = course.new_zeros(self.board_size, self.board_size, dtype=torch.int32)
        entered = torch.nn.functional.pad(inside, (1, 1, 1, 1), value=_NEVER_LEFT).flatten()
        entered[self.start_cell] = 1
        entered = entered.expand(len(courses), -1)
        longest = 2 ** (self.area - 1).bit_length()  # a power of two, which is quick to divide by
        return SnakeState.start(
            courses,
            population_size,
            free=entered == 0,
            entered=entered,
            trail=course.new_full((len(courses), longest), self.start_cell, dtype=torch.int16),
            vacated=0,
            head=self.start_cell,
            heading=HEADINGS.index(self.heading),
            food=self._food(courses, course, entered == 0, torch.ones_like(course)),
            length=1,
            hunger=0,
            **self.frame_stack.blank(courses.seeds),
            **({"chance": SURE, "safe_food": 0} if self.observation == "lanes" else {}),
        )

    def step(self, state: SnakeState, action: Tensor) -> SnakeState:
        heading = (state.heading + constant(TURNS, action.device)[action.long()]) % 4
        ahead = state.head + constant(self.strides, action.device)[heading]
        obstacle = state.taken_at(ahead[..., None])[..., 0]  # the tail has not moved yet
        moves, eats = obstacle == 0, (ahead == state.food) & (obstacle == 0)
        head, tail_moves = where(moves, ahead, state.head), moves & ~eats
        length, hunger = state.length + eats, where(eats, 0, state.hunger + moves)
        vacated = state.vacated + tail_moves
        free = put(put(state.free, state.body(1), tail_moves), head, torch.zeros_like(moves))

        food = state.food
        if maybe_any(eats):
            food = where(eats, self._food(state.courses, state.course, free, length), food)
        cause = where(hunger >= self.hunger_limit, STARVED, where(length == self.area, WON, ALIVE))
        cause = where(moves, cause, where(obstacle == FOREVER, WALL, SELF))
        return state.advanced(
            cause=cause,
            free=free,
            entered=put(state.entered, head, vacated + length),
            trail=put(state.trail, (vacated + length) % state.trail.shape[2], head),
            vacated=vacated,
            head=head,
            heading=heading,
            food=food,
            length=length,
            hunger=hunger,
        )

    def outcome(self, state: SnakeState) -> Outcome:
        steps = state.steps.long()
        crashed = (state.cause == WALL) | (state.cause == SELF)
        food = state.length.long() - 1
        safe_food = food if state.safe_food is None else state.safe_food.double() / SURE
        counters = {"fed_at": steps - state.hunger - crashed.long(), "safe_food": safe_food}
        return Outcome(food, steps, state.cause, counters)

    def _food(self, courses: Courses, course: Tensor, free: Tensor, length: Tensor) -> Tensor:
        """The scripted cell, or a uniformly random free one. On a full board it is a wall cell."""
        rank = courses.draw(course, length - 1, (self.area - length).clamp(min=1))
        # First its row and then its column, which is far less work than counting cell by cell.
        row, rank = _place_of(rank, free.unflatten(-1, (self.pitch, -1)).sum(-1))
        cells = row[..., None] * self.pitch + torch.arange(self.pitch, device=free.device)
        column, _ = _place_of(rank, free.gather(-1, cells))
        scripted = courses.scripted_draw(course, length - 1)
        cell = where(scripted == UNSCRIPTED, row * self.pitch + column, scripted)
        return where(length == self.area, 0, cell).int()


def _place_of(rank: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Which of these groups [..., N] has the thing of this rank, and its rank in that group."""
    passed = counts[..., :-1].cumsum(-1) <= rank[..., None]
    return passed.sum(-1), rank - (counts[..., :-1] * passed).sum(-1)
