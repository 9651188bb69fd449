"""Our snake, with its senses changed a little: no value is larger than 2."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

import flappy

Snake: Any = type(flappy.configure(game="snake").game)


@flappy.register("own_snake")
@dataclass(frozen=True)
class OwnSnake(Snake):
    def observe(self, state: Any) -> Tensor:
        return super().observe(state).clamp(-2, 2)
