"""A network as nodes in columns and the links between them, for the window and `flappy draw`."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from flappy.networks import Network
from flappy.networks.graph.genes import BIAS
from flappy.networks.graph.graph import GraphNetwork
from flappy.networks.layered import Layered
from flappy.networks.recurrent import RecurrentNetwork


class Wiring(NamedTuple):
    """The nodes are the inputs, then the hidden ones, and then the outputs."""

    columns: np.ndarray  # [nodes]: 0 for an input, and the highest for an output
    biases: np.ndarray  # [nodes]
    source: np.ndarray  # [links]
    target: np.ndarray
    weight: np.ndarray
    recurrent: np.ndarray  # it carries its source's value from the step before

    def strongest(self, most: int) -> np.ndarray:
        """The nodes to show: of each column, at most so many, with the heaviest links."""
        ends, strength = np.r_[self.source, self.target], np.tile(np.abs(self.weight), 2)
        order = np.argsort(-np.bincount(ends, strength, len(self.columns)), kind="stable")
        columns = [
            order[self.columns[order] == column][:most] for column in np.unique(self.columns)
        ]
        return np.sort(np.concatenate(columns))

    def places(self, shown: np.ndarray) -> np.ndarray:
        """x and y, from 0 to 1, for each node [nodes, 2]; NaN for one that is not shown."""
        places, last = np.full((len(self.columns), 2), np.nan), self.columns.max()
        tallest = np.bincount(self.columns[shown]).max()
        for column in range(last + 1):
            nodes = shown[self.columns[shown] == column]
            pitch = min(1 / max(1, len(nodes)), max(1 / tallest, 1 / 4))
            places[nodes, 0] = column / last
            places[nodes, 1] = 0.5 + pitch * (np.arange(len(nodes)) - (len(nodes) - 1) / 2)
        for node in shown:
            self._step_aside(node, places)
        return places

    def _step_aside(self, node: int, places: np.ndarray) -> None:
        """Move a node off the links that pass over its column, or it would seem to be on them."""

        column, starts, ends = self.columns[node], places[self.source], places[self.target]
        over = (self.columns[self.source] < column) & (column < self.columns[self.target])
        if not (over := over & np.isfinite(starts + ends).all(1)).any():
            return
        (x, y), (across, down) = starts[over].T, (ends - starts)[over].T
        others = places[(self.columns == column) & (np.arange(len(places)) != node), 1]
        heights = np.linspace(0.04, 0.96, 47)[:, None]
        from_links = np.abs(heights - y - down * (places[node, 0] - x) / across).min(1)
        from_nodes = np.nan_to_num(np.abs(heights - others), nan=1).min(1, initial=1) / 2
        room = np.minimum(from_links, from_nodes).clip(max=0.08)
        places[node, 1] = heights[
            (room - 0.02 * np.abs(heights[:, 0] - places[node, 1])).argmax(), 0
        ]


def wiring(network: Network, genome: Tensor) -> Wiring:
    """For a graph, or for dense or recurrent layers. Of a GRU, it leaves out the gates."""
    if isinstance(network, GraphNetwork):
        return _of_a_graph(network, genome)
    assert isinstance(network, Layered)
    sizes, layers = [network.inputs, *network.model.hidden, network.layers[-1].outputs], []
    for column in range(1, len(sizes)):
        remembers = isinstance(network, RecurrentNetwork) and column < len(sizes) - 1
        layers += [(column - 1, column), *[(column, column)] * remembers]
    firsts, links = np.cumsum([0, *sizes]), []
    biases = np.zeros(sum(sizes))
    for (start, end), layer in zip(layers, network.layers, strict=True):
        weight, bias = (part[-sizes[end] :].numpy() for part in layer.views(genome.cpu()))
        biases[firsts[end] : firsts[end + 1]] += bias
        target, source = np.indices(weight.shape).reshape(2, -1)
        back = np.full(weight.size, start == end)
        links.append((firsts[start] + source, firsts[end] + target, weight.ravel(), back))
    columns = np.repeat(np.arange(len(sizes)), sizes)
    return Wiring(columns, biases, *map(np.concatenate, zip(*links, strict=True)))


def _of_a_graph(network: GraphNetwork, genome: Tensor) -> Wiring:
    graph, layout = network.graphs(genome[None]), network.layout
    on, hidden = graph.enabled[0] > 0, int(graph.nodes[0])
    source, target = (ends[0, on].astype(int) for ends in (graph.source, graph.target))
    weight, recurrent, biased = (
        graph.weight[0, on],
        layout.is_recurrent(source, target),
        source == BIAS,
    )
    inputs, count = layout.inputs, layout.inputs + hidden + layout.outputs
    place = np.r_[0, :inputs, inputs + hidden : count, inputs : inputs + hidden]
    biases = np.bincount(place[target[biased]], weight[biased], count)
    source, target = place[source[~biased]], place[target[~biased]]
    weight, recurrent = weight[~biased], recurrent[~biased]
    weight = weight * (np.r_[graph.input_gain[0], np.ones(count - inputs)][source] != 0)

    columns = np.zeros(count, int)
    for node in range(inputs, inputs + hidden):  # each is to the right of all that feed it
        columns[node] = 1 + columns[source[(target == node) & ~recurrent]].max(initial=0)
    columns[inputs + hidden :] = columns.max() + 1
    return Wiring(columns, biases, source, target, weight, recurrent)


def arc(start: np.ndarray, end: np.ndarray, size: float) -> np.ndarray:
    """Points [N, 2] along a recurrent link: a bow, or a loop if it returns to its own node."""
    along, t = end - start, np.linspace(0, 1, 24)[:, None]
    if length := float(np.hypot(*along)):
        side = np.array([along[1], -along[0]]) / length * (size + 0.2 * length)
        near, far = start + along / 4 + side, end - along / 4 + side
    else:
        near, far = start + size * np.array([1.3, -1.5]), start + size * np.array([-1.3, -1.5])
    return (1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * near + t * far) + t**3 * end
