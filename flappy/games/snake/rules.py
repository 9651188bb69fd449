"""Snake as tensor operations: the specification that the kernel is held to."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, where

from flappy.games.courses import UNSCRIPTED, Courses
from flappy.games.snake.settings import HEADINGS, SELF, STARVED, SURE, TURNS, WALL, SnakeSettings
from flappy.games.state import ALIVE, WON, Outcome, State, constant, maybe_any

FOREVER = 2**15 - 1


@dataclass(frozen=True)
class SnakeState(State):
    taken: Tensor  # [P, E, cells] int16: moves until a cell is free. 1 is the tail, FOREVER a wall
    head: Tensor  # a cell
    heading: Tensor  # an index into HEADINGS
    food: Tensor  # a cell
    length: Tensor
    hunger: Tensor  # steps since the last food
    past: Tensor | None = field(default=None, kw_only=True)  # the view's earlier pictures
    chance: Tensor | None = field(default=None, kw_only=True)  # these two are for lanes.py
    safe_food: Tensor | None = field(default=None, kw_only=True)


def at(cells: Tensor, cell: Tensor) -> Tensor:
    """Look up the cells [P, E] or [P, E, N] in boards [P, E, cells]."""
    return cells.gather(2, cell.long().view(*cell.shape[:2], -1)).view(cell.shape)


@dataclass(frozen=True)
class SnakeRules(SnakeSettings[SnakeState]):
    causes = ("wall", "self", "starved")
    actions = ("left", "right", "straight")

    def reset(self, courses: Courses, population_size: int) -> SnakeState:
        taken = self.empty_board(courses.seeds.device)
        taken[self.start_cell] = 1
        course = torch.arange(len(courses), device=taken.device)
        taken = taken.expand(len(courses), -1)
        return SnakeState.start(
            courses,
            population_size,
            taken=taken,
            head=self.start_cell,
            heading=HEADINGS.index(self.heading),
            food=self._food(courses, course, taken, torch.ones_like(course)),
            length=1,
            hunger=0,
            **self.film.blank(courses.seeds),
            **({"chance": SURE, "safe_food": 0} if self.observation == "lanes" else {}),
        )

    def step(self, state: SnakeState, action: Tensor) -> SnakeState:
        heading = (state.heading + constant(TURNS, action.device)[action.long()]) % 4
        ahead = state.head + constant(self.strides, action.device)[heading]
        obstacle = at(state.taken, ahead)  # the tail has not moved yet
        moves, eats = obstacle == 0, (ahead == state.food) & (obstacle == 0)

        length, hunger = state.length + eats, where(eats, 0, state.hunger + moves)
        shrinks = (moves & ~eats)[..., None].short() * (state.taken < FOREVER)
        taken = torch.maximum(state.taken, shrinks) - shrinks
        head = where(moves, ahead, state.head)
        taken.scatter_(2, head[..., None], length[..., None].short())

        food = state.food
        if maybe_any(eats):
            food = where(eats, self._food(state.courses, state.course, taken, length), food)
        cause = where(hunger >= self.hunger_limit, STARVED, where(length == self.area, WON, ALIVE))
        cause = where(moves, cause, where(obstacle == FOREVER, WALL, SELF))
        return state.advanced(
            cause=cause,
            taken=taken,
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

    def empty_board(self, device: torch.device) -> Tensor:
        inside = torch.zeros(self.board_size, self.board_size, dtype=torch.int16, device=device)
        return torch.nn.functional.pad(inside, (1, 1, 1, 1), value=FOREVER).flatten()

    def _food(self, courses: Courses, course: Tensor, taken: Tensor, length: Tensor) -> Tensor:
        """The scripted cell, or a uniformly random free one. On a full board it is a wall cell."""
        free_before = (taken == 0).cumsum(-1, dtype=torch.int16)
        rank = courses.draw(course, length - 1, (self.area - length).clamp(min=1))
        drawn = (free_before <= rank[..., None]).sum(-1) % taken.shape[-1]
        scripted = courses.scripted_draw(course, length - 1)
        return where((scripted == UNSCRIPTED) | (length == self.area), drawn, scripted).int()
