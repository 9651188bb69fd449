"""One genome as a function from an observation to logits, for a worker to call at each step."""

import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from flappy.environments.alarm import STARTING_SECONDS, alarm

Forward = Callable[[np.ndarray], np.ndarray]

LEAK = 0.01  # leaky_relu's slope below 0
ACTIVATIONS: dict[str, Forward] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x: np.maximum(x, LEAK * x),
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "linear": lambda x: x,
}


class InNumpy(NamedTuple):
    """Dense layers. For one observation, NumPy takes a tenth of torch's time."""

    widths: tuple[int, ...]  # of the input and of each layer
    activation: str

    def __call__(self, genome: np.ndarray) -> Forward:
        layers, activate = [], ACTIVATIONS[self.activation]
        for inputs, outputs in zip(self.widths, self.widths[1:], strict=False):
            weight, bias, genome = np.split(genome, [inputs * outputs, (inputs + 1) * outputs])
            # Copies, so that a genome's place in its batch can't change how a sum is rounded.
            layers.append((weight.reshape(outputs, inputs).copy().dot, bias.copy()))
        *hidden, (last, last_bias) = layers

        def forward(values: np.ndarray) -> np.ndarray:
            for times_weight, bias in hidden:
                values = activate(times_weight(values) + bias)
            return last(values) + last_bias

        return forward


class InTorch(NamedTuple):
    """Any other network, as its own plain module."""

    module: bytes  # pickled
    input_shape: tuple[int, ...]

    def __call__(self, genome: np.ndarray) -> Forward:
        with alarm.watching(STARTING_SECONDS):
            import torch

            module: Any = pickle.loads(self.module).requires_grad_(False)
        torch.nn.utils.vector_to_parameters(torch.tensor(genome), module.parameters())
        return lambda values: module(torch.tensor(values).view(1, *self.input_shape))[0].numpy()
