"""XOR, the first problem of every NEAT tutorial: no network without a hidden node can solve it.

    flappy train --config-dir examples/xor game=xor

It is a game of four steps, each of which shows two bits and takes an answer from 0 to 1.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

import flappy


@dataclass(frozen=True)
class Answers(flappy.State):
    score: Tensor


@flappy.register("xor")
@dataclass(frozen=True)
class Xor(flappy.Game[Answers]):
    causes = ()
    actions = ("answer",)
    action_bounds = ((0, 1),)
    observation_shape = (2,)
    observation_names = ("a", "b")

    def reset(self, courses: flappy.Courses, population_size: int) -> Answers:
        return Answers.start(courses, population_size, score=0.0)

    def observe(self, state: Answers) -> Tensor:
        return torch.stack([state.steps // 2 % 2, state.steps % 2], -1).float()

    def act(self, state: Answers, logits: Tensor) -> Tensor:
        return torch.sigmoid(5 * logits)  # as steep as neat-python's

    def step(self, state: Answers, action: Tensor) -> Answers:
        a, b = self.observe(state).unbind(-1)
        error = action[..., 0] - (a != b).float()
        return state.advanced(score=state.score + 1 - error**2)

    def outcome(self, state: Answers) -> flappy.Outcome:
        return flappy.Outcome(state.score, state.steps, state.cause, {})
