from dataclasses import dataclass, field, replace
from fractions import Fraction
import flappy, torch

@dataclass(frozen=True)
class Walkers(flappy.State):
    x: torch.Tensor

@flappy.register("walk")
@dataclass(frozen=True)
class Walk(flappy.Game):
    goal: int = 1  # the way that scores
    causes, actions, observation_shape = ("fell",), ("back", "stay", "on"), (1,)

    def reset(self, courses, population_size):
        return Walkers.start(courses, population_size, x=0)

    def observe(self, state):
        return state.x[..., None] / 100

    def step(self, state, action):
        return state.advanced(x=state.x + (action - 1))

    def outcome(self, state):
        return flappy.Outcome(state.x * self.goal, state.steps, state.cause, {})
