"""One genome as a function from an observation to logits, for a worker to call at each step.

A worker makes a new function for each episode, so what one remembers belongs to that episode.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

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


def _layers(genome: np.ndarray, shapes: Iterable[tuple[int, int]]) -> Iterator[tuple]:
    """Each layer's weight [outputs, inputs] and bias, for these (inputs, outputs)."""
    for inputs, outputs in shapes:
        weight, bias, genome = np.split(genome, [inputs * outputs, (inputs + 1) * outputs])
        # Copies, so that a genome's place in its batch can't change how a sum is rounded.
        yield weight.reshape(outputs, inputs).copy(), bias.copy()


class DenseInNumpy(NamedTuple):
    """For one observation, NumPy takes a tenth of torch's time."""

    widths: tuple[int, ...]  # of the input and of each layer
    activation: str

    def __call__(self, genome: np.ndarray) -> Forward:
        layers, activate = _layers(genome, pairwise(self.widths)), ACTIVATIONS[self.activation]
        *hidden, (last, last_bias) = ((weight.dot, bias) for weight, bias in layers)

        def forward(values: np.ndarray) -> np.ndarray:
            for times_weight, bias in hidden:
                values = activate(times_weight(values) + bias)
            return last(values) + last_bias

        return forward


class RecurrentInNumpy(NamedTuple):
    widths: tuple[int, ...]
    gated: bool  # GRU cells, and not Elman's

    def __call__(self, genome: np.ndarray) -> Forward:
        sums, sigmoid, cells = 3 if self.gated else 1, ACTIVATIONS["sigmoid"], self.widths[:-1]
        shapes = [(sources, sums * pair[1]) for pair in pairwise(cells) for sources in pair]
        *layers, (last, last_bias) = _layers(genome, [*shapes, (cells[-1], self.widths[-1])])
        memory = [np.zeros(width, np.float32) for width in cells[1:]]

        def forward(x: np.ndarray) -> np.ndarray:
            for n, h in enumerate(memory):
                (w, b), (u, c), gates = layers[2 * n], layers[2 * n + 1], 2 * len(h)
                from_x, from_h = w.dot(x) + b, u.dot(h) + c
                if self.gated:
                    reset, keep = sigmoid(from_x[:gates] + from_h[:gates]).reshape(2, -1)
                    new = np.tanh(from_x[gates:] + reset * from_h[gates:])
                    x = memory[n] = new + keep * (h - new)
                else:
                    x = memory[n] = np.tanh(from_x + from_h)
            return last.dot(x) + last_bias

        return forward


class GraphInNumpy(NamedTuple):
    """A cascade, less the nodes that only fill it up, which depend on the rest of the batch."""

    widths: tuple[int, int, int]  # inputs, hidden nodes and outputs
    activation: str
    recurrent: bool

    def __call__(self, genome: np.ndarray) -> Forward:
        (inputs, hidden, outputs), activate = self.widths, ACTIVATIONS[self.activation]
        nodes, (gain, shift) = hidden + outputs, genome[-2 * outputs - 1 : -1].reshape(2, -1).copy()
        ((weight, bias),) = _layers(genome, [(inputs, nodes)])
        between = genome[nodes * (inputs + 1) :][: nodes**2].reshape(nodes, nodes)
        kept = np.r_[: int(genome[-1]), hidden:nodes]
        weight, bias, between = weight[kept], bias[kept], between[np.ix_(kept, kept)]
        hidden, memory = len(kept) - outputs, np.zeros(len(kept), np.float32)
        ahead = np.tril(between, -1) * (np.arange(len(kept)) < hidden)
        back, columns = between - ahead, list(ahead.T[:hidden].copy())

        def forward(x: np.ndarray) -> np.ndarray:
            totals = weight.dot(x) + bias
            if self.recurrent:
                totals += back.dot(memory)
            for node, column in enumerate(columns):
                totals += column * activate(totals[node])
            if self.recurrent:
                memory[:] = activate(totals)
            return totals[hidden:] * gain + shift

        return forward


class InTorch(NamedTuple):
    """Any other network."""

    make: bytes  # a pickled function, from a genome to its Forward

    def __call__(self, genome: np.ndarray) -> Forward:
        with alarm.watching(STARTING_SECONDS):  # it imports torch
            return pickle.loads(self.make)(genome)
