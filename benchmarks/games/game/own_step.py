"""Our T-Rex, with a step of its own: on one frame in eight, the key sticks."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import flappy

Trex: Any = type(flappy.configure(game="trex").game)


@flappy.register("own_step")
@dataclass(frozen=True)
class OwnStep(Trex):
    def step(self, state: Any, action: Tensor) -> Any:
        sticks = state.steps % 8 == 0
        return super().step(state, torch.where(sticks, state.previous, action))
