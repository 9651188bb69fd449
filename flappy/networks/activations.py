"""The functions that `model.activation` can name, in torch and in NumPy."""

import functools
from collections.abc import Callable
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from flappy.parsing.checked import one_of

LEAK = 0.01  # leaky_relu's slope below 0
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "tanh": nn.Tanh,
    "relu": functools.partial(nn.ReLU, inplace=True),
    "leaky_relu": functools.partial(nn.LeakyReLU, LEAK, inplace=True),
    "sigmoid": nn.Sigmoid,
    "linear": nn.Identity,
}
NUMPY_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x: np.maximum(x, LEAK * x),
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "linear": lambda x: x,
}

Activation = Annotated[str, one_of(ACTIVATIONS)]


def sigmoid(x: Tensor) -> Tensor:
    """As `torch.sigmoid`, which rounds the last few numbers of a batch in another way."""
    return 0.5 + 0.5 * torch.tanh(0.5 * x)
