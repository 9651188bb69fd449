"""Our bird, with a sense of its own: how far it is below the gap's middle."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import flappy

Bird: Any = type(flappy.configure().game)


@flappy.register("own_observe")
@dataclass(frozen=True)
class OwnObserve(Bird):
    def observe(self, state: Any) -> Tensor:
        y, speed, distance, top, bottom = super().observe(state).unbind(-1)
        return torch.stack([y, speed, distance, top, y - (top + bottom) / 2], dim=-1)
