"""What an engine does: play a policy to the end."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from flappy.games.base import Game, Outcome, State
from flappy.games.courses import Courses
from flappy.policies import Policy, Population

TRACE_STEPS = 1024


class Stretch(NamedTuple):
    """Some steps of play, on the CPU."""

    start: State
    actions: Tensor  # [T, P, E] uint8; those after an episode's death mean nothing
    end: State


class Engine(Protocol):
    name: str
    game: Game
    device: torch.device

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        """Every individual on every course, until it dies or has taken `max_steps` steps."""

    def presses(self, population: Population, rows: Tensor) -> Tensor:
        """[P]: on how many of the observations [N, values] each one's single logit is above 0."""

    def trace(
        self, policy: Policy, courses: Courses, max_steps: int, every: int = TRACE_STEPS
    ) -> Iterator[Stretch]:
        """The same games with the actions really taken, at most `every` steps to a stretch."""
