"""What the models' settings share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from pydantic import Field
from torch import nn

from flappy.parsing.checked import Checked, one_of

LEAK = 0.01  # leaky_relu's slope below 0
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "tanh": nn.Tanh,
    "relu": partial(nn.ReLU, inplace=True),
    "leaky_relu": partial(nn.LeakyReLU, LEAK, inplace=True),
    "sigmoid": nn.Sigmoid,
    "linear": nn.Identity,
}
MAX_PARAMETERS = 1_000_000

Activation = Annotated[str, one_of(ACTIVATIONS)]
Width = Annotated[int, Field(ge=1, le=4096)]


@dataclass(frozen=True)
class FirstWeights(Checked):
    distribution: Literal["normal", "uniform"]
    scale: Annotated[float, Field(ge=0, le=1000)]
    zero_biases: bool
