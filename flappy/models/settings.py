"""The `model` section of the config."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Literal

from pydantic import Field
from torch import nn

from flappy.checks.parsing import Checked, one_of

LEAK = 0.01  # leaky_relu's slope below 0
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "tanh": nn.Tanh,
    "relu": partial(nn.ReLU, inplace=True),
    "leaky_relu": partial(nn.LeakyReLU, LEAK, inplace=True),
    "sigmoid": nn.Sigmoid,
    "linear": nn.Identity,
}
MAX_PARAMETERS = 1_000_000

Width = Annotated[int, Field(ge=1, le=4096)]


@dataclass(frozen=True)
class FirstWeights(Checked):
    distribution: Literal["normal", "uniform"]
    scale: Annotated[float, Field(ge=0, le=1000)]
    zero_biases: bool


@dataclass(frozen=True)
class Dense(Checked):
    kind: str
    hidden: Annotated[tuple[Width, ...], Field(min_length=0, max_length=32)]
    activation: Annotated[str, one_of(ACTIVATIONS)]
    init: FirstWeights


@dataclass(frozen=True)
class Conv(Dense):
    """Convolutions, one for each entry of `filters`, ahead of the dense layers."""

    filters: Annotated[tuple[Width, ...], Field(min_length=1, max_length=32)]
    kernel_size: Annotated[int, Field(ge=1, le=31)]
    stride: Annotated[int, Field(ge=1, le=31)] = field(default=1, kw_only=True)


MODELS = {"dense": Dense, "conv": Conv}
