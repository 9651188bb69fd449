"""What every game has. interfaces.py has what a game may offer besides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, ClassVar, Generic

import torch
from pydantic import Field
from torch import Tensor

from flappy.games.courses import Courses
from flappy.games.goals import Goal, outdo_mindless_players
from flappy.games.state import Outcome, S, constant
from flappy.parsing.checked import Checked
from flappy.workers.legal import logits_for

MAX_STEPS = 1_000_000_000
StepLimit = Annotated[int, Field(ge=1, le=MAX_STEPS)]


@dataclass(frozen=True)
class Game(Checked, ABC, Generic[S]):
    """A set of rules, as tensor operations on P individuals × E courses at once.

    Its fields are the keys of its YAML file. There is no auto-reset: the dead stay dead.

    With `players = 2`, observations, logits and actions have an axis of 2 after [P, E], and the
    score is the first player's lead. sides.py says who plays which side.
    """

    kind: str  # the name that its class is registered under
    name: Annotated[str, Field(min_length=1, max_length=100)]
    default_max_steps: StepLimit
    step_seconds: Annotated[Fraction, Field(ge=0.0001, le=10)]

    causes: ClassVar[tuple[str, ...]]  # the names of the ways to die
    actions: ClassVar[tuple[str, ...]]

    @property
    def action_bounds(self) -> tuple[tuple[float, float], ...] | None:
        """None if a player chooses one of `actions`.

        For *continuous* actions, it gives a number for each, and these are their (low, high).
        """
        return None

    @property
    @abstractmethod
    def observation_shape(self) -> tuple[int, ...]:
        """(values,), or (channels, rows, columns) for a picture."""

    @property
    def observation_names(self) -> tuple[str, ...]:
        """The names of the values along the observation's last axis; none for a picture."""
        return ()

    @property
    def logits(self) -> int:
        """How many numbers a network gives for one decision."""
        return len(self.actions) if self.action_bounds else logits_for(len(self.actions))

    @property
    def scores_each_action(self) -> bool:
        """Whether the observation is [actions, values], for one network to score row by row."""
        return False

    @abstractmethod
    def reset(self, courses: Courses, population_size: int) -> S:
        """Put every individual at the start of every course, on the courses' device."""

    @abstractmethod
    def observe(self, state: S) -> Tensor:
        """What the networks see: float32 [P, E, *observation_shape]."""

    def legal(self, state: S) -> Tensor:
        """Optional: bool [P, E, actions]. `act` then gets logits that choose no illegal action."""
        raise NotImplementedError

    @property
    def masked_choices(self) -> tuple[int, ...]:
        """If it says which actions are legal: how many each part of an action chooses from."""
        has_its_own = callable(self.legal) and type(self).legal is not Game.legal
        return (len(self.actions),) if has_its_own else ()

    def act(self, state: S, logits: Tensor) -> Tensor:
        """Turn logits [P, E, logits] into indices [P, E] into `actions`; the first wins a tie.

        Continuous actions [P, E, actions] are the logits, clipped to their bounds.
        """
        if bounds := self.action_bounds:
            low, high = constant(tuple(map(tuple, bounds)), logits.device).to(torch.float32).T
            return logits.clamp(low, high)
        return (logits[..., 0] > 0).long() if self.logits == 1 else logits.argmax(-1)

    @abstractmethod
    def step(self, state: S, action: Tensor) -> S:
        """The state after one step with these actions, as `act` gives them. `state` stays as is."""

    @abstractmethod
    def outcome(self, state: S) -> Outcome:
        """Each episode's score, steps, cause of death and counters."""

    def solved_when(self, max_steps: int) -> Goal | None:
        """The goal of `target_score=auto` for episodes of this length, or None if there is none."""
        return outdo_mindless_players(self, max_steps)
