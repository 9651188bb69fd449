"""Dense networks for compiled kernels: a different individual in each lane of a vector."""

from typing import NamedTuple

import numpy as np

from flappy.compiled import inlined
from flappy.compiled.vectors import (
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

TANH, RELU, SIGMOID = range(3)
ACTIVATION_CODES = {"tanh": TANH, "relu": RELU, "sigmoid": SIGMOID}


@inlined
def tanh(x: Vector) -> Vector:
    """A minimax rational fit, within 5e-7 of tanh. libm's is a scalar call, and far slower."""
    x = minimum(maximum(x, -7.9), 7.9)
    square = x * x
    top = multiply_add(square, 1.1577884910583323e-05, 0.002965142858320869)
    top = multiply_add(square, top, 0.12938975533097438)
    top = multiply_add(square, top, 1.0)
    bottom = multiply_add(square, 2.5064723264389375e-07, 0.000240645211426077)
    bottom = multiply_add(square, bottom, 0.02387377014784219)
    bottom = multiply_add(square, bottom, 0.46272237191099214)
    bottom = multiply_add(square, bottom, 1.0)
    return x * top / bottom


@inlined
def activate(activation: int, x: Vector) -> Vector:
    if activation == TANH:
        return tanh(x)
    if activation == RELU:
        return maximum(x, 0.0)
    return multiply_add(tanh(x * 0.5), 0.5, 0.5)


class DenseLanes(NamedTuple):
    genomes: np.ndarray  # [P, D]
    widths: np.ndarray  # of the input and of each layer
    activation: int
    weights: np.ndarray  # [D, lanes]: the genome of each lane's individual
    values: np.ndarray  # [sum of widths, lanes]: the input's rows first, the logits last


def dense_lanes(network: Network, genomes: np.ndarray, lanes: int) -> DenseLanes:
    widths = [network.layers[0].inputs, *(layer.outputs for layer in network.layers)]
    return DenseLanes(
        genomes,
        np.array(widths),
        ACTIVATION_CODES[network.model.activation],
        aligned_zeros(network.size, lanes),
        aligned_zeros(sum(widths), lanes),
    )


@inlined
def seat(net: DenseLanes, lane: int, individual: int) -> None:
    for gene in range(net.genomes.shape[1]):
        net.weights[gene, lane] = net.genomes[individual, gene]


@inlined
def forward(net: DenseLanes, count: int) -> None:
    """Fill `net.values` from its input rows, in the first `count` lanes."""
    weights, values = net.weights, net.values
    first_weight = first_input = 0
    for layer in range(1, len(net.widths)):
        inputs, outputs = net.widths[layer - 1], net.widths[layer]
        first_bias, first_output = first_weight + outputs * inputs, first_input + inputs
        for unit in range(outputs):
            row = first_weight + unit * inputs
            for lane in range(0, count, WIDTH):
                total = load(weights, first_bias + unit, lane)
                for i in range(inputs):
                    weight = load(weights, row + i, lane)
                    total = multiply_add(weight, load(values, first_input + i, lane), total)
                if layer < len(net.widths) - 1:
                    total = activate(net.activation, total)
                store(values, first_output + unit, lane, total)
        first_weight, first_input = first_bias + outputs, first_output
