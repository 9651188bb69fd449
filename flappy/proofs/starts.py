"""Every state that a game's `reset` can give."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from flappy.checks.errors import Unsupported
from flappy.games import Courses, Game, State
from flappy.games.courses import Whole

_MOST_BYTES = 2**27
_FEWEST_COURSES = 64  # on which it is checked that nothing else is random

Draw = tuple[int, int, int]  # its counter, its choices and the lowest of them


class OverBudget(Exception):
    """The search has passed one of its limits. The message says which."""


@dataclass(frozen=True)
class _EveryCourse(Courses):
    """A course for each combination of the `known` draws. `read` gains any that `reset` reads."""

    known: tuple[Draw, ...]
    read: dict[Draw, None]

    def draw(self, course: Whole, counter: Whole, choices: Whole, low: Whole = 0) -> Tensor:
        given = torch.broadcast_tensors(*map(torch.as_tensor, (course, counter, choices, low)))
        numbers, draws = given[0].flatten(), torch.stack(given[1:], -1).long().view(-1, 3)
        draws[:, 1].clamp_(min=1)
        drawn, left = draws[:, 2].clone(), torch.ones(len(draws), dtype=torch.bool)
        while left.any():
            first = draws[left.int().argmax()]
            here, draw = (draws == first).all(-1), tuple(first.tolist())
            self.read[draw], left = None, left & ~here
            if draw in self.known:
                drawn[here] += (_pick(self.known, draw, numbers[here]) - draw[2]) % draw[1]
        return drawn.view(given[0].shape)


def _pick(draws: tuple[Draw, ...], draw: Draw, number: Any) -> Any:
    """What the combination with this number, an int or a tensor, picks for one of the draws."""
    return number // math.prod(choices for _, choices, _ in draws[: draws.index(draw)]) % draw[1]


@dataclass(frozen=True)
class Starts:
    state: State  # [1, E]
    draws: tuple[Draw, ...]

    @staticmethod
    def of(game: Game) -> "Starts":
        """`reset` runs as written, again whenever it has read a draw that is new."""
        read: dict[Draw, None] = {}
        size = sum(values.nbytes for values in game.reset(Courses.test(1), 1).tensors().values())

        def reset(known: tuple[Draw, ...], first_seed: int) -> State:
            count = math.prod(choices for _, choices, _ in known)
            if count * size > _MOST_BYTES:
                raise OverBudget(f"{game.name} has too many ways to start")
            plain = Courses.test(max(count, _FEWEST_COURSES), first_seed)
            return game.reset(_EveryCourse(plain.seeds, plain.script, known, read), 1)

        known: tuple[Draw, ...] = ()
        state = reset(known, 0)
        while len(read) > len(known):
            state = reset(known := tuple(read), 0)
        others = reset(known, 2**40 + 1).tensors()
        if not all(torch.equal(values, others[name]) for name, values in state.tensors().items()):
            raise Unsupported(f"{game.name}'s `reset` is random otherwise than by `courses.draw`")
        return Starts(state, known)

    def readings(self, number: int) -> list[tuple[int, int]]:
        """The counter and the pick of each draw of this start."""
        return [(draw[0], _pick(self.draws, draw, number)) for draw in self.draws]
