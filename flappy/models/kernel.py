"""Networks for the kernels written by hand, with an individual in each lane of a vector.

This file runs dense layers. forwards.py runs the other kinds, in the same lanes.
"""

from typing import NamedTuple

import numpy as np

from flappy.kernels import inlined
from flappy.kernels.vectors import (
    WIDTH,
    Vector,
    aligned_zeros,
    load,
    maximum,
    minimum,
    multiply_add,
    store,
)
from flappy.models.network import Network
from flappy.models.settings import LEAK

_L1_FLOATS = 8192

ACTIVATION_CODES = {
    name: code for code, name in enumerate(("tanh", "relu", "leaky_relu", "sigmoid", "linear"))
}
TANH, RELU, LEAKY_RELU, SIGMOID, LINEAR = ACTIVATION_CODES.values()

# tanh(x) = x * top(x²) / bottom(x²): a minimax fit within 6e-7, highest powers first. libm's tanh
# is a scalar call, and far slower. The addends come as vectors in memory because Arm's multiply-add
# overwrites its addend, and loading one afresh is cheaper than copying a constant.
TANH_LIMIT = 7.9  # beyond it, tanh is ±1
TANH_TOP = (1.1577884910583323e-05, 0.002965142858320869, 0.12938975533097438, 1)
TANH_BOTTOM = (
    2.5064723264389375e-07,
    0.000240645211426077,
    0.02387377014784219,
    0.46272237191099214,
    1,
)
_TOP_FIRST, _BOTTOM_FIRST = TANH_TOP[0], TANH_BOTTOM[0]
TANH_FIT = aligned_zeros(7, WIDTH)
TANH_FIT.T[:] = TANH_TOP[1:] + TANH_BOTTOM[1:]


@inlined
def tanh(fit: np.ndarray, x: Vector) -> Vector:
    x = minimum(maximum(x, -TANH_LIMIT), TANH_LIMIT)
    square = x * x
    top = multiply_add(_TOP_FIRST, square, load(fit, 0))
    bottom = multiply_add(_BOTTOM_FIRST, square, load(fit, 3))
    for row in range(1, 3):
        top = multiply_add(top, square, load(fit, row))
    for row in range(4, 7):
        bottom = multiply_add(bottom, square, load(fit, row))
    return x * top / bottom


@inlined
def activate(activation: int, fit: np.ndarray, x: Vector) -> Vector:
    if activation == TANH:
        return tanh(fit, x)
    if activation == RELU:
        return maximum(x, 0.0)
    if activation == LEAKY_RELU:
        return maximum(x, x * LEAK)
    if activation == LINEAR:
        return x
    return multiply_add(tanh(fit, x * 0.5), 0.5, 0.5)


class Lanes(NamedTuple):
    genomes: np.ndarray  # [P, D]
    widths: np.ndarray  # of the input and of each layer
    activation: int
    tanh_fit: np.ndarray
    weights: np.ndarray  # [lanes / WIDTH, D, WIDTH]: the genome of each lane's individual
    values: np.ndarray  # [sum of widths, lanes]: the input's rows first, the logits last
    memory: np.ndarray  # [M, lanes]: what each lane remembers
    real_nodes: np.ndarray  # [lanes / WIDTH]: for a cascade, the most in each group of lanes


def fitting_lanes(network: Network, most: int) -> int:
    """Count the lanes whose weights fit in the processor's L1 cache."""
    return min(max(WIDTH, _L1_FLOATS // network.size // WIDTH * WIDTH), most)


@inlined
def seat(net: Lanes, lane: int, individual: int) -> None:
    for gene in range(net.genomes.shape[1]):
        net.weights[lane // WIDTH, gene, lane % WIDTH] = net.genomes[individual, gene]


@inlined
def forward(net: Lanes, count: int) -> None:
    """Fill `net.values` from its input rows, in the first `count` lanes."""
    groups, size, _ = net.weights.shape
    used = -(-count // WIDTH)
    gene = row = 0
    for layer in range(1, len(net.widths)):
        inputs, outputs = net.widths[layer - 1], net.widths[layer]
        for group in range(used):
            linear(net, group * size + gene, row * groups + group, inputs, outputs)
        gene, row = gene + (inputs + 1) * outputs, row + inputs
        if layer == len(net.widths) - 2 and net.widths[-1] == 1:
            _activate_into_one_logit(net, gene, row, outputs, used)
            return
        if layer < len(net.widths) - 1:
            # A pass of its own: short independent chains keep the CPU's pipelines full.
            for unit in range(row, row + outputs):
                for index in range(unit * groups, unit * groups + used):
                    total = load(net.values, index)
                    store(net.values, index, activate(net.activation, net.tanh_fit, total))


@inlined
def _activate_into_one_logit(net: Lanes, gene: int, row: int, units: int, used: int) -> None:
    """The last activation and the output layer at once, which saves storing what lies between."""
    groups, size, _ = net.weights.shape
    for group in range(used):
        weight, value = group * size + gene, row * groups + group
        logit = load(net.weights, weight + units)
        for unit in range(units):
            hidden = activate(net.activation, net.tanh_fit, load(net.values, value + unit * groups))
            logit = multiply_add(load(net.weights, weight + unit), hidden, logit)
        store(net.values, value + units * groups, logit)


@inlined
def linear(net: Lanes, first_weight: int, first_input: int, inputs: int, outputs: int) -> None:
    """One layer for one group of lanes. The two `first`s are indices of vectors."""
    weights, values, stride = net.weights, net.values, len(net.weights)
    bias, out = first_weight + inputs * outputs, first_input + inputs * stride
    for unit in range(0, outputs - 3, 4):  # four units share each load of an input
        a, b = load(weights, bias + unit), load(weights, bias + unit + 1)
        c, d = load(weights, bias + unit + 2), load(weights, bias + unit + 3)
        for i in range(inputs):
            x, weight = load(values, first_input + i * stride), first_weight + unit * inputs + i
            a = multiply_add(load(weights, weight), x, a)
            b = multiply_add(load(weights, weight + inputs), x, b)
            c = multiply_add(load(weights, weight + 2 * inputs), x, c)
            d = multiply_add(load(weights, weight + 3 * inputs), x, d)
        store(values, out + unit * stride, a)
        store(values, out + (unit + 1) * stride, b)
        store(values, out + (unit + 2) * stride, c)
        store(values, out + (unit + 3) * stride, d)
    for unit in range(outputs - outputs % 4, outputs):
        a = load(weights, bias + unit)
        for i in range(inputs):
            x = load(values, first_input + i * stride)
            a = multiply_add(load(weights, first_weight + unit * inputs + i), x, a)
        store(values, out + unit * stride, a)
