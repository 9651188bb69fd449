"""A batch of episodes in play, and the facts of finished ones."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
from torch import Tensor

from flappy.games.courses import Courses

ALIVE, WON = 0, -1  # any other cause is 1 + an index into Game.causes


@dataclass(frozen=True)
class State:
    """P x E episodes at the same moment. Every tensor field starts with [P, E]."""

    time: int
    courses: Courses
    course: Tensor  # an index into `courses`
    steps: Tensor  # taken while alive, the fatal one included
    cause: Tensor  # of death; or ALIVE, or WON

    @classmethod
    def start(cls, courses: Courses, population_size: int, **values: Any) -> Self:
        """Make the first state, with everyone alive. Each value is a number or a tensor [E, ...].

        An int becomes int32, and a float float32.
        """
        course = torch.arange(len(courses), device=courses.seeds.device)

        def for_everyone(value: float | Tensor) -> Tensor:
            if not isinstance(value, Tensor):
                dtype = torch.float32 if isinstance(value, float) else torch.int32
                value = torch.full_like(course, value, dtype=dtype)
            return value.expand(population_size, *value.shape).contiguous()

        values = {"course": course, "steps": 0, "cause": ALIVE, **values}
        return cls(time=0, courses=courses, **{k: for_everyone(v) for k, v in values.items()})

    def advanced(self, **values: Any) -> Self:
        """Make the next state: the living take these values, and the dead stay as they were."""
        alive = self.cause == ALIVE
        for name, new in values.items():
            old = getattr(self, name)
            living = alive.view(*alive.shape, *[1] * (old.dim() - 2))
            values[name] = torch.where(living, new.to(old.dtype), old)
        return dataclasses.replace(self, time=self.time + 1, steps=self.steps + alive, **values)

    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def with_tensors(self, values: dict[str, Any]) -> Self:
        """The inverse of `tensors`. Any further names are passed over."""
        return dataclasses.replace(self, **{name: values[name] for name in self.tensors()})

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        changed: dict[str, Any] = {name: change(value) for name, value in self.tensors().items()}
        return dataclasses.replace(self, **changed)

    def to(self, device: torch.device) -> Self:
        if self.cause.device == device:
            return self
        return dataclasses.replace(
            self.map(lambda t: t.to(device)), courses=self.courses.to(device)
        )

    def select(self, episodes: Tensor) -> Self:
        """The episodes at these flat indices [P', E']."""
        return self.map(lambda values: values.flatten(0, 1)[episodes])


def tensors_in(given: Any) -> list[Tensor]:
    """The tensors in a value, which may be one, or lists and tuples that hold some."""
    if isinstance(given, Tensor):
        return [given]
    parts = given if isinstance(given, list | tuple) else ()
    return [tensor for part in parts for tensor in tensors_in(part)]


@functools.cache
def constant(values: tuple, device: torch.device) -> Tensor:
    """A table on the device, copied there only once."""
    return torch.tensor(values, device=device)


@torch.overrides.wrap_torch_function(lambda mask: (mask,))  # so that the compiler sees the call
def maybe_any(mask: Tensor) -> bool:
    """Whether any is true, for skipping work. On a GPU it is always so, since asking is slow."""
    return not mask.is_cpu or bool(mask.any())


@dataclass(frozen=True)
class Outcome:
    """The facts of finished episodes, each [P, E]."""

    score: Tensor  # whole numbers; or floats, which reports call the *return*
    steps: Tensor
    cause: Tensor
    counters: dict[str, Tensor]  # the game's own measures, for fitness functions

    @property
    def survived(self) -> Tensor:
        """Reached the step limit, or won."""
        return self.cause <= ALIVE

    def tensors(self) -> list[Tensor]:
        return [self.score, self.steps, self.cause, *self.counters.values()]

    def with_tensors(self, tensors: Sequence[Tensor]) -> "Outcome":
        """The inverse of `tensors`."""
        score, steps, cause, *counters = tensors
        return Outcome(score, steps, cause, dict(zip(self.counters, counters, strict=True)))

    def map(self, change: Callable[[Tensor], Tensor]) -> "Outcome":
        return self.with_tensors([change(values) for values in self.tensors()])


S = TypeVar("S", bound=State)
