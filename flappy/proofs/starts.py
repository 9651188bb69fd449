"""Every state that a game's `reset` can give."""

import math
import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from flappy.errors import Unsupported
from flappy.games import Courses, Game, State
from flappy.games.courses import Whole
from flappy.games.state import tensors_in

_MOST_BYTES = 2**27
_FORM = re.compile(r"__get__|__len__|size|dim|numel|new_\w+|\w+_like")  # these read no number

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
        if (draws[:, 1] < 1).any():
            raise Unsupported("`reset` draws from fewer than one choice")
        drawn, left = draws[:, 2].clone(), torch.ones(len(draws), dtype=torch.bool)
        while left.any():
            first = draws[left.int().argmax()]
            here, draw = (draws == first).all(-1), tuple(first.tolist())
            self.read[draw], left = None, left & ~here
            if draw in self.known:
                drawn[here] += (_pick(self.known, draw, numbers[here]) - draw[2]) % draw[1]
        return drawn.view(given[0].shape)

    def to(self, device: torch.device) -> Courses:
        return self


class _SeedsUnread(TorchFunctionMode):
    """Refuses any use of the seeds, except for their shape and device."""

    def __init__(self, seeds: Tensor) -> None:
        self._seeds = seeds

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = tensors_in([*args, *(kwargs := kwargs or {}).values()])
        if any(tensor is self._seeds for tensor in given) and not _FORM.fullmatch(func.__name__):
            raise Unsupported("`reset` is random otherwise than by `courses.draw`")
        return func(*args, **kwargs)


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

        def reset(known: tuple[Draw, ...]) -> State:
            count = math.prod(choices for _, choices, _ in known)
            if count * size > _MOST_BYTES:
                raise OverBudget(f"{game.name} has too many ways to start")
            plain = Courses.test(count)
            with _SeedsUnread(plain.seeds):
                return game.reset(_EveryCourse(plain.seeds, plain.script, known, read), 1)

        known: tuple[Draw, ...] = ()
        state = reset(known)
        while len(read) > len(known):
            state = reset(known := tuple(read))
        return Starts(state, known)

    def readings(self, number: int) -> list[tuple[int, int]]:
        """The counter and the pick of each draw of this start."""
        return [(draw[0], _pick(self.draws, draw, number)) for draw in self.draws]
