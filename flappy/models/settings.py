"""The `model` section of the config."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from torch import nn

from flappy.settings import Between, OneOf

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "tanh": nn.Tanh,
    "relu": partial(nn.ReLU, inplace=True),
    "sigmoid": nn.Sigmoid,
}
MAX_PARAMETERS = 1_000_000

Width = Annotated[int, Between(1, 4096)]


@dataclass(frozen=True)
class FirstWeights:
    distribution: Literal["normal", "uniform"]
    scale: Annotated[float, Between(0, 1000)]
    zero_biases: bool


@dataclass(frozen=True)
class Dense:
    kind: str
    hidden: Annotated[tuple[Width, ...], Between(0, 32)]
    activation: Annotated[str, OneOf(ACTIVATIONS)]
    init: FirstWeights


@dataclass(frozen=True)
class Conv(Dense):
    """Convolutions, one for each entry of `filters`, ahead of the dense layers."""

    filters: Annotated[tuple[Width, ...], Between(1, 32)]
    kernel_size: Annotated[int, Between(1, 31)]


MODELS = {"dense": Dense, "conv": Conv}
