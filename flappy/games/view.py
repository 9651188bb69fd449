"""What the games' `view` observations share: a small picture around the player, and its past."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

Cells = Annotated[int, Field(ge=1, le=64)]
CellSize = Annotated[Fraction, Field(ge=0.001, le=100_000)]
PastFrames = Annotated[int, Field(ge=0, le=8)]
StepsApart = Annotated[int, Field(ge=1, le=32)]

KEYS = ("view_rows", "view_columns", "cell_height", "cell_width", "past_frames", "steps_apart")


def covered(cells: int, low: Tensor, high: Tensor) -> Tensor:
    """The share of each cell [..., cells] that is between `low` and `high` [...], in cells."""
    edges = torch.arange(cells, dtype=torch.float32, device=low.device)
    low, high = low[..., None], high[..., None]
    return ((edges + 1).clamp(max=high) - edges.clamp(min=low)).clamp(min=0)


@dataclass(frozen=True)
class FrameStack:
    """A network sees the present picture, and `frames` older ones that are `apart` steps apart.

    The state's `past` holds every picture back to the oldest, [P, E, steps, *picture], newest
    first; or what each can be drawn from, if that is less. It is None if there is nothing to keep.
    """

    picture: tuple[int, int, int]  # channels, rows and columns
    frames: int
    apart: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return (self.picture[0] * (1 + self.frames), *self.picture[1:])

    def blank(self, like: Tensor) -> dict[str, Tensor]:
        """The state's field at the start, for the episodes that `like` has."""
        shape = (*like.shape, self.frames * self.apart, *self.picture)
        return {"past": like.new_zeros(shape, dtype=torch.float32)} if self.frames else {}

    def push(self, past: Tensor, picture: Tensor) -> Tensor:
        """The past, one step later."""
        return torch.cat([picture[:, :, None], past[:, :, :-1]], dim=2)

    def shown(self, past: Tensor) -> Tensor:
        """The steps of the past that a network sees: [P, E, frames, ...]."""
        return past[:, :, self.apart - 1 :: self.apart]

    def seen(self, past: Tensor | None, picture: Tensor) -> Tensor:
        if not self.frames:
            return picture
        past = self.blank(picture[:, :, 0, 0, 0])["past"] if past is None else past
        return torch.cat([picture, self.shown(past).flatten(2, 3)], dim=2)


def unused_view_keys(game: Any, keys: tuple[str, ...] = KEYS) -> dict[str, str]:
    if game.observation != "view":
        return dict.fromkeys(keys, "game.observation is not view")
    return {} if game.past_frames else {"steps_apart": "game.past_frames is 0"}
