"""The functions that `model.activation` can name. workers/formulas.py writes each one out."""

import functools
from collections.abc import Callable
from typing import Annotated

import torch
from torch import nn

from flappy.parsing.checked import one_of
from flappy.workers import formulas

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {  # as layers
    "tanh": nn.Tanh,
    "relu": functools.partial(nn.ReLU, inplace=True),
    "leaky_relu": functools.partial(nn.LeakyReLU, inplace=True),
    "sigmoid": nn.Sigmoid,
    "linear": nn.Identity,
}
IN_TORCH = formulas.functions(formulas.library(torch, torch.clamp_min, torch.clamp_max))

Activation = Annotated[str, one_of(ACTIVATIONS)]
