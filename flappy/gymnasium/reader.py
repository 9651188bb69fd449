"""The front of a Gymnasium champion: it takes observations just as the environment gives them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from flappy.networks.modules import Reader
from flappy.parsing.checked import Checked

MOST_VALUES = 2**22  # in an observation

Picture = Literal["channels_first", "channels_last", "grey"]
Size = Annotated[int, Field(ge=0, le=MOST_VALUES)]


@dataclass(frozen=True)
class Part(Checked):
    """A space, which may be inside a Dict or a Tuple."""

    path: tuple[int | str, ...]  # the keys that lead to it
    shape: tuple[Size, ...]
    first_choice: int | None  # for Discrete, which is seen as a 1 among `shape[0]` values
    offsets: tuple[int, ...] = ()  # for MultiDiscrete: a value's 1 is at the value plus its offset

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class ReadObservations(Reader):
    """From a batch of observations to float32 [N, *shape]."""

    def __init__(self, parts: tuple[Part, ...], picture: Picture | None, shape: tuple) -> None:
        super().__init__()
        self.parts, self.picture, self.shape = parts, picture, shape

    def forward(self, observations: Any) -> Tensor:
        """A Dict's or a Tuple's batch is a list of them, or one of them with a batch for each part.

        Values [N, values] that are flat already pass too.
        """
        if isinstance(observations, list) and self.parts[0].path:
            return torch.cat([self._joined(one, lambda part: [part]) for one in observations])
        flat = (
            isinstance(observations, Tensor | np.ndarray) and observations.shape[1:] == self.shape
        )
        if flat and not self.picture:
            return torch.as_tensor(observations).float()
        return self._joined(observations, lambda part: part)

    def _joined(self, source: Any, as_batch: Callable[[Any], Any]) -> Tensor:
        values = [self._read(part, as_batch(_at(source, part.path))) for part in self.parts]
        return torch.cat([part.reshape(len(part), -1) for part in values], 1).view(-1, *self.shape)

    def _read(self, part: Part, batch: Any) -> Tensor:
        values = batch if isinstance(batch, Tensor) else torch.tensor(np.array(batch))
        if part.first_choice is not None:
            values = nn.functional.one_hot(values.long() - part.first_choice, part.size)
        elif part.offsets:
            places = values.reshape(len(values), -1).long() + torch.tensor(part.offsets)
            values = torch.zeros(len(values), part.size).scatter(1, places, 1)
        return (values.movedim(-1, 1) if self.picture == "channels_last" else values).float()


def _at(source: Any, path: tuple) -> Any:
    for key in path:
        source = source[:, key] if isinstance(source, Tensor | np.ndarray) else source[key]
    return source
