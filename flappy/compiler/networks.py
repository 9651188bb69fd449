"""A network's part of a step.

A small network is traced like the game, so it may be any module. A large one would make too long
a program, so each of its layers becomes a loop.
"""

import math
from typing import NamedTuple

import numpy as np
import torch

from flappy.compiler.scalar import lookup
from flappy.compiler.scalar.program import F32, Value
from flappy.compiler.tracing.modes import tracing
from flappy.compiler.tracing.trace import Trace, Values
from flappy.models import Network
from flappy.models.kernel import check_layers
from flappy.models.settings import ACTIVATIONS

GENES, TOTAL = "policy.genes", "layer.total"
MOST_TRACED = 300  # multiply-adds


class Loop(NamedTuple):
    """A dense or a conv layer. At each position, each unit adds up its weights times its taps.

    The genes from `start` are the weights [units, taps], and then the biases.
    """

    start: int
    units: int
    positions: tuple[int, ...]  # where each window begins in the layer's input
    taps: tuple[int, ...]  # where a window's numbers are, from its beginning
    unit_stride: int  # in the layer's output
    position_stride: int
    activation: Value  # computed from the input TOTAL

    @property
    def size(self) -> int:
        return self.units * len(self.positions)


def multiply_adds(network: Network) -> int:
    return network.rows * sum(n.inputs * n.outputs * n.positions for n in network.layers)


def logits(trace: Trace, network: Network, seen: Values) -> Values:
    """The logits [1, 1, outputs] for an observation [1, 1, ...]."""
    program, trace.in_network = trace.program, True
    if multiply_adds(network) <= MOST_TRACED:
        genes = np.array([[program.input((GENES, gene), F32) for gene in range(network.size)]])
        genomes, observation = (trace.tensor(values, torch.float32) for values in (genes, seen))
        with tracing(trace):
            result = network.batched(genomes)(observation)
        return trace.read(result)

    check_layers(network)
    values = lookup.array(list(seen.flat))
    for loop in _loops(trace, network):
        values = program.make("layer", F32, (values,), loop)
    outputs = [lookup.element(values, program.integer(i)) for i in range(network.outputs)]
    return np.array([[outputs]])


def _loops(trace: Trace, network: Network) -> list[Loop]:
    total = trace.program.input((TOTAL, 0), F32)
    before = trace.tensor(np.array([[[total]]]), torch.float32)
    with tracing(trace):
        after = ACTIVATIONS[network.model.activation]()(before)
    loops, shape = [], network.input_shape
    for layer in network.layers:
        if layer.is_conv:
            cells = np.arange(math.prod(shape)).reshape(shape)
            windows = np.lib.stride_tricks.sliding_window_view(cells, layer.weight_shape[1:])[0]
            windows = windows[:: layer.stride, :: layer.stride]
            shape, strides = (layer.outputs, *windows.shape[:2]), (layer.positions, 1)
        else:
            windows = np.arange(network.rows * layer.inputs)
            strides = (1, layer.outputs)
        windows = windows.reshape(-1, layer.inputs)
        positions, taps = tuple(windows[:, 0].tolist()), tuple(windows[0].tolist())
        activation = total if layer is network.layers[-1] else trace.read(after).item()
        loops.append(Loop(layer.start, layer.outputs, positions, taps, *strides, activation))
    return loops
