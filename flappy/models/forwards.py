"""Which networks the kernels written by hand can play, and a `forward` for each kind.

Each fills `net.values` from its input rows, in the first `count` lanes, and updates `net.memory`.
"""

from collections.abc import Callable

import numpy as np

from flappy.checks.errors import Unsupported
from flappy.kernels import inlined
from flappy.kernels.vectors import WIDTH, Vector, aligned_zeros, largest, load, multiply_add, store
from flappy.models import kernel, recurrent
from flappy.models.dense import Conv, Dense, DenseNetwork
from flappy.models.graph import cascade
from flappy.models.graph.network import Graph
from flappy.models.kernel import ACTIVATION_CODES, SIGMOID, TANH_FIT, Lanes, activate, tanh
from flappy.models.network import Network

Forward = Callable[[Lanes, int], None]


def check_supported(network: Network) -> None:
    """Raise Unsupported unless a `forward` can play this network."""
    if type(network.model) not in (Dense, Conv, recurrent.Recurrent, Graph):
        raise Unsupported(f"there is no kernel for a model={network.model.kind} of this size")
    if network.model.activation not in ACTIVATION_CODES:
        raise Unsupported(f"there is no kernel for model.activation={network.model.activation}")


def forward_for(network: Network) -> Forward:
    if isinstance(network, recurrent.RecurrentNetwork):
        return gru if network.model.cell == "gru" else elman
    return graph if isinstance(network, cascade.Cascade) else kernel.forward


def in_lanes(network: Network, genomes: np.ndarray, lanes: int) -> Lanes:
    """Room for so many lanes, each of which can seat any of the genomes [P, D]."""
    hidden = [network.hidden] if isinstance(network, cascade.Cascade) else network.model.hidden
    widths = [network.inputs, *hidden, network.outputs // network.rows]
    return Lanes(
        genomes,
        np.array(widths),
        ACTIVATION_CODES[network.model.activation],
        TANH_FIT,
        aligned_zeros(lanes // WIDTH, network.size, WIDTH),
        aligned_zeros(sum(widths), lanes),
        aligned_zeros(network.memory // network.rows, lanes),
        np.zeros(lanes // WIDTH, np.int64),
    )


def is_dense(network: Network) -> bool:
    return isinstance(network, DenseNetwork) and not network.is_conv


@inlined
def graph(net: Lanes, count: int) -> None:
    """A cascade. A group of lanes leaves out the nodes that are padding in all of them.

    Each node has its turn in every group before the next does, so that no result is waited for.
    """

    (groups, size, _), used, recalls = net.weights.shape, -(-count // WIDTH), len(net.memory) > 0
    inputs, hidden, outputs = net.widths[0], net.widths[1], net.widths[2]
    for group in range(used):
        net.real_nodes[group] = largest(load(net.weights, (group + 1) * size - 1))
    for node in range(hidden):
        for group in range(used):
            if node < net.real_nodes[group]:
                store(net.values, (inputs + node) * groups + group, _total(net, group, node, node))
        for group in range(used):
            if node < net.real_nodes[group]:
                place = (inputs + node) * groups + group
                total = load(net.values, place)
                store(net.values, place, activate(net.activation, net.tanh_fit, total))
    for node in range(hidden, hidden + outputs):
        for group in range(used):
            total = _total(net, group, node, net.real_nodes[group])
            store(net.values, (inputs + node) * groups + group, total)
    for node in range(0 if recalls else hidden, hidden + outputs):
        for group in range(used):
            place = (inputs + node) * groups + group
            value = load(net.values, place)
            if node < net.real_nodes[group]:
                store(net.memory, node * groups + group, value)
            elif node >= hidden:
                gain = (group + 1) * size - 1 - 2 * outputs + node - hidden
                logit = value * load(net.weights, gain) + load(net.weights, gain + outputs)
                store(net.values, place, logit)
                if recalls:
                    kept = activate(net.activation, net.tanh_fit, value)
                    store(net.memory, node * groups + group, kept)


@inlined
def _total(net: Lanes, group: int, node: int, earlier: int) -> Vector:
    """A cascade's sum for one node: of the inputs, the memory, and so many earlier nodes."""

    (groups, size, _), inputs, hidden = net.weights.shape, net.widths[0], net.widths[1]
    nodes = hidden + net.widths[2]
    total = _sum((net.weights, group * size, nodes, net.values, group, inputs, groups), node)
    between = group * size + nodes * (inputs + 1 + node)
    for source in range(min(node, hidden), len(net.memory)):
        last = load(net.memory, source * groups + group)
        total = multiply_add(load(net.weights, between + source), last, total)
    for source in range(earlier):
        value = load(net.values, (inputs + source) * groups + group)
        total = multiply_add(load(net.weights, between + source), value, total)
    return total


@inlined
def elman(net: Lanes, count: int) -> None:
    _cells(net, count, 1)


@inlined
def gru(net: Lanes, count: int) -> None:
    _cells(net, count, 3)


@inlined
def _cells(net: Lanes, count: int, sums: int) -> None:
    """Recurrent layers whose units have so many sums each, and then a dense layer."""
    (groups, size, _), fit = net.weights.shape, net.tanh_fit
    for group in range(-(-count // WIDTH)):
        gene, x, h = group * size, group, group  # indices of vectors
        for layer in range(1, len(net.widths) - 1):
            inputs, units = net.widths[layer - 1], net.widths[layer]
            own, out = gene + sums * units * (inputs + 1), x + inputs * groups
            of_x = (net.weights, gene, sums * units, net.values, x, inputs, groups)
            of_h = (net.weights, own, sums * units, net.memory, h, units, groups)
            for unit in range(units):
                value = _sum(of_x, unit) + _sum(of_h, unit)
                if sums == 1:
                    value = tanh(fit, value)
                else:
                    reset, keep, new = activate(SIGMOID, fit, value), units + unit, 2 * units + unit
                    kept = activate(SIGMOID, fit, _sum(of_x, keep) + _sum(of_h, keep))
                    value = tanh(fit, _sum(of_x, new) + reset * _sum(of_h, new))
                    value = value + kept * (load(net.memory, h + unit * groups) - value)
                store(net.values, out + unit * groups, value)
            for unit in range(units):
                store(net.memory, h + unit * groups, load(net.values, out + unit * groups))
            gene, x, h = own + sums * units * (units + 1), out, h + units * groups
        kernel.linear(net, gene, x, net.widths[-2], net.widths[-1])


@inlined
def _sum(layer: tuple, unit: int) -> Vector:
    """One unit's bias, and its weights times the layer's inputs."""
    weights, gene, units, values, first, inputs, stride = layer
    total = load(weights, gene + units * inputs + unit)
    for i in range(inputs):
        weight = load(weights, gene + unit * inputs + i)
        total = multiply_add(weight, load(values, first + i * stride), total)
    return total
