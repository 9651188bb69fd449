"""A network's part of a step.

A small network is traced like the game, so it may be any module. A large one would make too long
a program, so its large layers become loops.
"""

import math
from typing import NamedTuple

import numpy as np
import torch

from flappy.checks.errors import Unsupported
from flappy.compiler.scalar import lookup
from flappy.compiler.scalar.arithmetic import multiply_add
from flappy.compiler.scalar.program import F32, MAX_OPERATIONS, Program, Value
from flappy.compiler.tracing.modes import traced_call
from flappy.compiler.tracing.trace import Trace, Values, unseen
from flappy.models import Network
from flappy.models.dense import DenseNetwork
from flappy.models.forwards import check_supported
from flappy.models.layers import weighted_sum
from flappy.models.settings import ACTIVATIONS

GENES, MEMORY, TOTAL = "policy.genes", "policy.memory", "layer.total"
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
    in_order: bool = False  # a long sum may not be split into several

    @property
    def size(self) -> int:
        return self.units * len(self.positions)


def decision(trace: Trace, network: Network, seen: Values) -> list[Value]:
    """The logits for an observation [1, 1, ...], and after them the network's new memory."""
    program, trace.in_network = trace.program, True
    if isinstance(network, DenseNetwork) and network.multiply_adds > MOST_TRACED:
        check_supported(network)
        values = lookup.array(list(seen.flat))
        for loop in _loops(trace, network):
            values = program.make("layer", F32, (values,), loop)
        return [lookup.element(values, program.integer(i)) for i in range(network.outputs)]
    if network.size > MAX_OPERATIONS:
        raise Unsupported(f"a model={network.model.kind} of {network.size:,} weights is too large")

    def column(name: str, size: int) -> torch.Tensor:
        inputs = np.array([[program.input((name, i), F32) for i in range(size)]])
        return trace.tensor(inputs, torch.float32)

    genomes, observation = column(GENES, network.size), trace.tensor(seen, torch.float32)
    memory = [column(MEMORY, network.memory)[None]] if network.memory else []
    trace.stand_ins[weighted_sum] = _weighted_sum
    result = traced_call(trace, lambda: network.batched(genomes), observation, *memory)
    return [value for part in (result if memory else [result]) for value in trace.read(part).flat]


@unseen()
def _weighted_sum(trace: Trace, *tensors: torch.Tensor) -> torch.Tensor:
    """Write `weighted_sum` as multiply-adds; or as a loop, if it is a large layer."""
    start, weight, x = (trace.read(tensor)[0] for tensor in tensors)
    starts = np.broadcast_to(start, (len(x), len(weight)))
    sums = [_row(trace.program, first, weight, row) for first, row in zip(starts, x, strict=True)]
    return trace.tensor(np.array([sums]), torch.float32)


def _row(program: Program, start: Values, weight: Values, x: Values) -> list[Value]:
    units, taps = weight.shape
    places = [v.detail if v.op == "input" else (None, 0) for v in (*weight.flat, *start)]
    first = places[0][1]
    if weight.size > MOST_TRACED and places == [(GENES, first + i) for i in range(len(places))]:
        total = program.input((TOTAL, 0), F32)
        loop = Loop(first, units, (0,), tuple(range(taps)), 1, units, total, in_order=True)
        outputs = program.make("layer", F32, (lookup.array(list(x)),), loop)
        return [lookup.element(outputs, program.integer(i)) for i in range(units)]
    totals = list(start)
    for column, value in zip(weight.T, x, strict=True):
        totals = [multiply_add(w, value, t) for w, t in zip(column, totals, strict=True)]
    return totals


def _loops(trace: Trace, network: DenseNetwork) -> list[Loop]:
    total = trace.program.input((TOTAL, 0), F32)
    before = trace.tensor(np.array([[[total]]]), torch.float32)
    after = traced_call(trace, lambda: ACTIVATIONS[network.model.activation](), before)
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
