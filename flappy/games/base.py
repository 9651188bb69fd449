"""What a game is: rules as tensor operations, and a few optional extras."""

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from flappy.errors import BadInput, Unsupported
from flappy.games.courses import Courses
from flappy.games.scenes import Scene
from flappy.policies import Policy, Population
from flappy.settings import Between

ALIVE, WON = 0, -1  # any other cause is 1 + an index into Game.causes

StepLimit = Annotated[int, Between(1, 1_000_000_000)]


@dataclass(frozen=True)
class State:
    """P x E episodes at the same moment. Every tensor field starts with [P, E]."""

    time: int
    courses: Courses
    course: Tensor  # an index into `courses`
    steps: Tensor  # the fatal one included
    cause: Tensor

    @classmethod
    def start(cls, courses: Courses, population_size: int, **values: Any) -> Self:
        """Everyone alive at time 0. Each value is a whole number or a tensor [E, ...]."""
        course = torch.arange(len(courses), device=courses.seeds.device)

        def for_everyone(value: int | Tensor) -> Tensor:
            if not isinstance(value, Tensor):
                value = torch.full_like(course, value, dtype=torch.int32)
            return value.expand(population_size, *value.shape).contiguous()

        values = {"course": course, "steps": 0, "cause": ALIVE, **values}
        return cls(time=0, courses=courses, **{k: for_everyone(v) for k, v in values.items()})

    def advanced(self, **values: Any) -> Self:
        """One step later. The living take these values, and the dead stay as they were."""
        alive = self.cause == ALIVE
        for name, new in values.items():
            old = getattr(self, name)
            living = alive.view(*alive.shape, *[1] * (old.dim() - 2))
            values[name] = torch.where(living, new.to(old.dtype), old)
        return dataclasses.replace(self, time=self.time + 1, steps=self.steps + alive, **values)

    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        changed: dict[str, Any] = {name: change(value) for name, value in self.tensors().items()}
        return dataclasses.replace(self, **changed)

    def to(self, device: torch.device) -> Self:
        return dataclasses.replace(
            self.map(lambda t: t.to(device)), courses=self.courses.to(device)
        )

    def select(self, episodes: Tensor) -> Self:
        """The episodes at these flat indices [P', E']."""
        return self.map(lambda values: values.flatten(0, 1)[episodes])


@functools.cache
def constant(values: tuple, device: torch.device) -> Tensor:
    """A table on the device, copied there only once."""
    return torch.tensor(values, device=device)


def maybe_any(mask: Tensor) -> bool:
    """For skipping work. A GPU does the work regardless, since asking would make the host wait."""
    return not mask.is_cpu or bool(mask.any())


@dataclass(frozen=True)
class Outcome:
    """The facts of finished episodes, each [P, E]."""

    score: Tensor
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


class Measure(NamedTuple):
    """Something to group deaths by."""

    title: str  # follows "Deaths by"
    values: Tensor  # [P, E]; NaN where it doesn't apply
    label: Callable[[float], str] = "{:g}".format
    explain: Callable[[Tensor], str] = lambda values: ""  # what its values at the deaths say


class Proof(NamedTuple):
    immortal: bool | None  # None: undecided
    states: int
    margin: float  # logits this near a tie had both actions followed
    reason: str = ""  # why it is undecided
    over_budget: bool = False
    draws: tuple[int, ...] = ()  # the script of a killing course
    steps: int = 0  # how long the player lasts on it


Advance = Callable[[np.ndarray, int, int, np.ndarray | None], None]


class Rollout(Protocol):
    """A policy's P x E episodes, numbered p * E + e, in a game's compiled kernel."""

    step_cost: int  # about how many multiply-adds a step takes
    lanes: int  # how many episodes it takes to keep a core busy
    steps: np.ndarray  # [P * E]
    cause: np.ndarray

    def player(self, episodes: range) -> Advance:
        """For one thread: `advance(live episodes, start, stop, actions [T, P * E] or None)`."""

    def state(self, time: int) -> Any: ...


class GpuRollout(Protocol):
    """The same, in a game's Triton kernel."""

    steps: Tensor  # [P * E]
    cause: Tensor

    def advance(self, start: int, stop: int, actions: Tensor | None) -> None: ...

    def state(self, time: int) -> Any: ...


S = TypeVar("S", bound=State)


@dataclass(frozen=True)
class Game(ABC, Generic[S]):
    """A frozen set of rules. There is no auto-reset: the dead stay dead."""

    kind: str
    name: Annotated[str, Between(1, 100)]
    default_max_steps: StepLimit
    step_seconds: Annotated[Fraction, Between(0.0001, 10)]

    causes: ClassVar[tuple[str, ...]]
    actions: ClassVar[tuple[str, ...]]
    pilots: ClassVar[tuple[str, ...]] = ()  # hand-written players, the best one last
    # Settings that change what a network sees, and not the game.
    observation_keys: ClassVar[tuple[str, ...]] = ("observation",)
    shares_a_field: ClassVar[bool] = False  # its scene draws every individual, not just the first
    timeless: ClassVar[bool] = False  # it never reads `state.time`, so a step can be a CUDA graph
    controls: ClassVar[str] = "hold space, or a digit from 1"

    @property
    @abstractmethod
    def observation_shape(self) -> tuple[int, ...]: ...

    @property
    def logits(self) -> int:
        return 1 if len(self.actions) == 2 else len(self.actions)

    @property
    def scores_each_action(self) -> bool:
        """Is the observation [actions, values], for one shared network to score row by row?"""
        return False

    @property
    def state_bytes(self) -> int:
        """About how much memory a step needs for one episode, without its observation."""
        return 256

    @abstractmethod
    def reset(self, courses: Courses, population_size: int) -> S:
        """Every individual at the start of every course, on the courses' device."""

    @abstractmethod
    def observe(self, state: S) -> Tensor:
        """[P, E, *observation_shape] float32"""

    def act(self, state: S, logits: Tensor) -> Tensor:
        """[P, E, logits] -> [P, E] indices into `actions`. The first wins a tie."""
        return logits[..., 0] > 0 if self.logits == 1 else logits.argmax(-1)

    @abstractmethod
    def step(self, state: S, action: Tensor) -> S: ...

    @abstractmethod
    def outcome(self, state: S) -> Outcome: ...

    # The rest is optional.

    def scene(self, state: S) -> Scene:
        """A picture of the first course."""
        raise Unsupported(f"{self.name} can't be drawn")

    @property
    def observation_names(self) -> tuple[str, ...]:
        """Of the values along the observation's last axis; none for a picture."""
        return ()

    @property
    def observation_units(self) -> tuple[float, ...]:
        """What an observed 1 is in the game's own units, which files of decisions use."""
        return (1.0,) * len(self.observation_names)

    def choosing(self, state: S) -> Tensor:
        """[P, E]: false where the network has no say in this step."""
        return state.cause == ALIVE

    def fate(self, cause: int) -> str:
        """How an episode ended, or ALIVE for one that reached the step limit."""
        if cause <= ALIVE:
            return "won" if cause == WON else "still alive"
        return f"hit the {self.causes[cause - 1].replace('_', ' ')}"

    def survival(self, max_steps: int) -> str:
        """What the survivors did."""
        return f"lasted {max_steps:,} step{'s' * (max_steps > 1)}"

    def describe(self, state: S) -> dict[str, float]:
        """The first episode's state, for a table."""
        return {}

    def steer(self, state: S, tapped: str | None, held: Collection[str]) -> int:
        """A person's action, from a key that has just gone down and from those that are down."""
        keys = {"space": 1} | {str(action + 1): action for action in range(len(self.actions))}
        return next((keys[key] for key in (tapped, *held) if key in keys), 0)

    def advise(self, pilot: str, state: S) -> int:
        """What one of `pilots` would do in the first episode's place."""
        raise Unsupported(f"{self.name} has no pilots")

    def rollout(self, policy: Policy, courses: Courses) -> Rollout:
        """A compiled rollout that plays exactly these rules."""
        raise Unsupported(f"{self.name} has no compiled kernel")

    def gpu_rollout(self, population: Population, courses: Courses) -> GpuRollout:
        raise Unsupported(f"{self.name} has no GPU kernel")

    def prove(self, player: Population, budget: int, progress: Callable[[int], None]) -> Proof:
        """Search every state that one individual can reach, up to `budget` of them."""
        raise Unsupported(f"{self.name} has no proof")

    def compile_prover(self, player: Population) -> None:
        """Take a proof's first steps; raises Unsupported if there is none for this network."""
        self.prove(player, 100_000, lambda states: None)

    def hardened(self, courses: Courses, count: int, max_steps: int) -> Courses:
        """These courses, with the first `count` scripted to be hard."""
        return courses

    @property
    def drill_steps(self) -> int:
        """How long a course must be for a rare death to show."""
        return self.default_max_steps

    def death_circumstances(self, courses: Courses, outcome: Outcome) -> dict[str, Measure]:
        return {}

    def course_values(self, draws: Sequence[int]) -> list[float]:
        """A script in the game's own terms."""
        return list(draws)

    def course_draws(self, values: Sequence[float]) -> list[int]:
        """The inverse of `course_values`."""
        if not all(0 <= value < 2**24 and value % 1 == 0 for value in values):
            raise BadInput("course must hold whole numbers, from 0 up")
        return [int(value) for value in values]
