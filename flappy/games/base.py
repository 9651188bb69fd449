"""What a game is: rules as tensor operations, and a few optional extras."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from torch import Tensor

from flappy.errors import Unsupported
from flappy.games.courses import Courses
from flappy.policies import Policy, Population
from flappy.settings import Between

ALIVE = 0  # any other cause is 1 + an index into Game.causes

StepLimit = Annotated[int, Between(1, 1_000_000_000)]


@dataclass(frozen=True)
class State:
    """P x E episodes at the same moment. Every tensor field starts with [P, E]."""

    time: int
    courses: Courses
    course: Tensor  # an index into `courses`
    steps: Tensor  # the fatal one included
    cause: Tensor

    def select(self, episodes: Tensor) -> Self:
        """The episodes at these flat indices [P', E']."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        tensors = {name: value for name, value in fields.items() if isinstance(value, Tensor)}
        selected: dict[str, Any] = {k: v.flatten(0, 1)[episodes] for k, v in tensors.items()}
        return dataclasses.replace(self, **selected)


@dataclass(frozen=True)
class Outcome:
    """The facts of finished episodes, each [P, E]."""

    score: Tensor
    steps: Tensor
    cause: Tensor
    counters: dict[str, Tensor]  # the game's own measures, for fitness functions

    @property
    def survived(self) -> Tensor:
        return self.cause == ALIVE

    def tensors(self) -> list[Tensor]:
        return [self.score, self.steps, self.cause, *self.counters.values()]

    def map(self, change: Callable[[Tensor], Tensor]) -> "Outcome":
        counters = {name: change(values) for name, values in self.counters.items()}
        return Outcome(change(self.score), change(self.steps), change(self.cause), counters)


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    colour: str


class Scene(NamedTuple):
    """A picture: boxes on a field, later ones in front."""

    width: float
    height: float
    boxes: list[Box]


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
    cause: np.ndarray  # [P * E]

    def player(self, episodes: range) -> Advance:
        """For one thread: `advance(live episodes, start, stop, actions [T, P * E] or None)`."""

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
    logits: ClassVar[int]

    @property
    @abstractmethod
    def observation_shape(self) -> tuple[int, ...]: ...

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

    @abstractmethod
    def act(self, state: S, logits: Tensor) -> Tensor:
        """[P, E, logits] -> [P, E] indices into `actions`"""

    @abstractmethod
    def step(self, state: S, action: Tensor) -> S: ...

    @abstractmethod
    def outcome(self, state: S) -> Outcome: ...

    # The rest is optional.

    def scene(self, state: S) -> Scene:
        """A picture of the first episode."""
        raise Unsupported(f"{self.name} can't be drawn")

    def describe(self, state: S) -> dict[str, float]:
        """The first episode's state, for a table."""
        return {}

    def rollout(self, policy: Policy, courses: Courses) -> Rollout:
        """A compiled rollout that plays exactly these rules."""
        raise Unsupported(f"{self.name} has no compiled kernel")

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

    def death_circumstances(self, courses: Courses, outcome: Outcome) -> dict[str, Tensor]:
        """Measures [P, E] to group deaths by; NaN where one doesn't apply."""
        return {}

    def explain_deaths(self, measure: str, values: Tensor) -> str:
        """What a circumstance's values at the deaths say, in a sentence."""
        return ""

    def course_values(self, draws: Sequence[int]) -> list[float]:
        """A script in the game's own terms."""
        return list(draws)

    def course_draws(self, values: Sequence[float]) -> list[int]:
        """The inverse of `course_values`."""
        return [int(value) for value in values]
