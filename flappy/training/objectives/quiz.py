"""Recorded decisions as a game, so that any engine can count those that a network gets right."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import torch
from torch import Tensor

from flappy.games import ALIVE, WON, Courses, Game, Outcome, State

_ROWS_A_COURSE = 256


class Rows(NamedTuple):
    seen: Tensor  # [N, values], as the network observes them
    pressed: Tensor  # [N] bool


@dataclass(frozen=True)
class QuizState(State):
    row: Tensor  # the one that is asked next
    idle: Tensor  # right answers so far, to rows without a press
    caught: Tensor  # and to rows with one


@dataclass(frozen=True, repr=False)
class Quiz(Game[QuizState]):
    """Each step shows a row and asks for its decision. A course is a run of neighbouring rows."""

    rows: Rows

    causes = ()
    actions = ("wait", "press")
    __repr__ = object.__repr__  # engines tell games apart by it, and a tensor's is cut short

    @staticmethod
    def of(rows: Rows, device: torch.device) -> "Quiz":
        on_device = Rows(rows.seen.to(device), rows.pressed.to(device))
        return Quiz("quiz", "imitation", _ROWS_A_COURSE, Fraction(1), on_device)

    @property
    def courses(self) -> Courses:
        """Those that ask each row once."""
        return Courses.test(-(-len(self.rows.seen) // _ROWS_A_COURSE))

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return tuple(self.rows.seen.shape[1:])

    def reset(self, courses: Courses, population_size: int) -> QuizState:
        first = (courses.seeds % len(self.courses) * _ROWS_A_COURSE).int()
        return QuizState.start(courses, population_size, row=first, idle=0, caught=0)

    def observe(self, state: QuizState) -> Tensor:
        return self.rows.seen.to(state.row.device)[state.row]

    def step(self, state: QuizState, action: Tensor) -> QuizState:
        wanted, given = self.rows.pressed.to(action.device)[state.row], action.bool()
        last = len(self.rows.seen) - 1
        return state.advanced(
            cause=torch.where(state.row == last, WON, ALIVE),
            row=(state.row + 1).clamp(max=last),
            idle=state.idle + (~wanted & ~given),
            caught=state.caught + (wanted & given),
        )

    def outcome(self, state: QuizState) -> Outcome:
        counters = {"idle": state.idle, "caught": state.caught}
        return Outcome(state.idle + state.caught, state.steps, state.cause, counters)
