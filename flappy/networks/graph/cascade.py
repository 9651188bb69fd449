"""Graphs of different shapes, as one batch.

A *cascade* has every link that a graph with so many nodes could have. Any such graph is a cascade
in which the missing links weigh 0. So a whole population plays with the same instructions, and a
kernel is compiled again only when its largest graph outgrows the cascade.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from flappy.networks.activations import ACTIVATIONS, NUMPY_ACTIVATIONS, sigmoid
from flappy.networks.graph.genes import Graphs, Layout
from flappy.networks.layered import Layered, weighted_sum
from flappy.networks.network import Forward
from flappy.networks.rounding import Bounds


class Weights(NamedTuple):
    """Of P cascades. Their N nodes are the hidden ones, in order, and then the outputs."""

    from_inputs: Tensor  # [P, N, inputs]
    bias: Tensor  # [P, N]
    between: Tensor  # [P, N, N]: to each node, from each node
    output_gain: Tensor  # [P, outputs]
    output_shift: Tensor


def run(
    weights: Weights, activation: str, x: Tensor, memory: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """One step, from inputs [P, E, inputs] and the nodes' last values [P, E, N], if any link is
    recurrent. Returns the logits [P, E, outputs], and the nodes' new values.
    """
    activate = sigmoid if activation == "sigmoid" else ACTIVATIONS[activation]()
    nodes = weights.bias.shape[1]
    hidden = nodes - weights.output_gain.shape[1]
    totals = weighted_sum(weights.bias[:, None], weights.from_inputs, x)

    def sent(totals: Tensor, source: int, value: Tensor, targets: slice) -> Tensor:
        return weighted_sum(totals, weights.between[:, targets, source, None], value)

    if memory is not None:
        for source in range(nodes):
            last = source + 1 if source < hidden else nodes
            earlier = sent(totals[..., :last], source, memory[..., source, None], slice(last))
            totals = torch.cat([earlier, totals[..., last:]], -1)
    values = []
    for source in range(hidden):  # `totals` is left with the later nodes
        values.append(activate(totals[..., :1].clone()))
        totals = sent(totals[..., 1:], source, values[-1], slice(source + 1, None))
    logits = totals * weights.output_gain[:, None] + weights.output_shift[:, None]
    return logits, None if memory is None else torch.cat([*values, activate(totals)], -1)


def room_for(nodes: int) -> int:
    """Round up to one of 2, 4, 6, 8, 12, 16, 24, 32, 48..., so that few kernels are needed."""
    step = max(2, 2 ** (nodes.bit_length() - 2))
    return max(2, -(-nodes // step) * step)


@dataclass(frozen=True)
class Cascade(Layered):
    """A genome is the fields of `Weights`, and last how many hidden nodes are not just padding."""

    hidden: int = 0

    def __post_init__(self) -> None:
        """The limit on parameters is for its graphs."""

    @property
    def nodes(self) -> int:
        return self.hidden + self.row_outputs

    def weight_shapes(self) -> Iterable[tuple[int, ...]]:
        return [(self.nodes, self.inputs)]

    @property
    def size(self) -> int:
        return self.nodes * (self.inputs + 1 + self.nodes) + 2 * (self.nodes - self.hidden) + 1

    @property
    def memory(self) -> int:
        return self.rows * self.nodes if self.model.recurrent else 0

    @property
    def working_floats(self) -> int:
        return self.rows * self.nodes * (self.inputs + 6)

    def weights(self, genomes: Tensor) -> Weights:
        first, outputs = self.layers[0], self.nodes - self.hidden
        between, *scale = genomes[:, first.biases.stop : -1].split(
            [self.nodes**2, outputs, outputs], 1
        )
        return Weights(*first.views(genomes), between.unflatten(1, (self.nodes, -1)), *scale)

    def batched(self, genomes: Tensor) -> nn.Module:
        return BatchedCascade(self, genomes)

    def in_numpy(self) -> Callable[[np.ndarray], Forward]:
        """It leaves out the nodes that only fill it up, which depend on the rest of the batch."""
        read, start = self.layers[0].in_numpy(), self.layers[0].biases.stop
        room, nodes, recurrent = self.hidden, self.nodes, self.model.recurrent
        activate = NUMPY_ACTIVATIONS[self.model.activation]

        def begin(genome: np.ndarray) -> Forward:
            hidden = int(genome[-1])
            kept = np.r_[:hidden, room:nodes]
            weight, bias = (part[kept] for part in read(genome))
            between = genome[start : start + nodes**2].reshape(nodes, nodes)[np.ix_(kept, kept)]
            gain, shift = genome[start + nodes**2 : -1].reshape(2, -1).copy()
            ahead = np.tril(between, -1) * (np.arange(len(kept)) < hidden)
            back, columns = between - ahead, list(ahead.T[:hidden].copy())
            memory = np.zeros(len(kept), np.float32)

            def forward(x: np.ndarray) -> np.ndarray:
                totals = weight.dot(x) + bias
                if recurrent:
                    totals += back.dot(memory)
                for node, column in enumerate(columns):
                    totals += column * activate(totals[node])
                if recurrent:
                    memory[:] = activate(totals)
                return totals[hidden:] * gain + shift

            return forward

        return begin

    def with_weights(self, weights: Tensor) -> Tensor:
        return torch.cat([weights[:, :-1], torch.full_like(weights[:, -1:], self.hidden)], 1)

    def hidden_values(self, genome: Tensor, seen: Tensor, memory: Tensor) -> list[Tensor]:
        before = memory if self.memory else torch.zeros(self.rows * self.nodes)
        _, after = self.batched(genome[None])(seen[None, None], before[None, None])
        return [after.view(self.rows, -1)[:, : int(genome[-1])]]

    def tie_margin(self, genome: Tensor) -> float:
        weights = self.weights(genome[None].detach().cpu().double().abs())
        from_inputs, bias, between, gain, shift = (part[0] for part in weights)
        weight, known = torch.cat([from_inputs, between], 1), Bounds.of_inputs(self.inputs)
        for node in range(self.hidden):
            total = known.summed(weight[node, None, : len(known.size)], bias[node])
            size, error = total.activated(self.model.activation)
            known = Bounds(torch.cat([known.size, size]), torch.cat([known.error, error]))
        totals = known.summed(weight[self.hidden :, : len(known.size)], bias[self.hidden :])
        return totals.summed(gain.diag(), shift).tie_margin

    def holding(self, graphs: Graphs, layout: Layout) -> np.ndarray:
        """The cascade's genomes [P, D'] for these graphs."""
        inputs, nodes, count = self.inputs, self.nodes, len(graphs.links)
        row, link = np.nonzero(graphs.enabled[graphs.used] > 0)
        source, target = (ends[row, link].astype(int) for ends in (graphs.source, graphs.target))
        gene = _link_genes(layout, self.hidden)[source, target - layout.first_output]
        genomes = np.zeros((count, self.size), np.float32)
        np.add.at(genomes.reshape(-1), row * self.size + gene, graphs.weight[row, link])

        if graphs.input_shift.any() or (graphs.input_gain != 1).any():
            from_inputs = genomes[:, : nodes * inputs].reshape(count, nodes, inputs)
            shifts = (from_inputs * graphs.input_shift[:, None]).sum(2)
            genomes[:, nodes * inputs : nodes * (inputs + 1)] += shifts
            from_inputs *= graphs.input_gain[:, None]
        last = np.concatenate([graphs.output_gain, graphs.output_shift, graphs.nodes[:, None]], 1)
        genomes[:, -last.shape[1] :] = last
        return genomes


@functools.lru_cache(maxsize=8)
def _link_genes(layout: Layout, hidden: int) -> np.ndarray:
    """The gene of a cascade that holds each link of a graph: [source, target - first_output]."""
    inputs, nodes = layout.inputs, hidden + layout.outputs
    # For each node of a graph: its place among the cascade's nodes, and where the weights of the
    # links from it begin, and how far apart they are.
    place = np.r_[[0] * layout.first_output, hidden:nodes, :hidden]
    first = np.r_[nodes * inputs, :inputs, nodes * (inputs + 1) + place[layout.first_output :]]
    stride = np.r_[1, [inputs] * inputs, [nodes] * nodes]
    return first[:, None] + stride[:, None] * place[layout.first_output :]


class BatchedCascade(nn.Module):
    def __init__(self, network: Cascade, genomes: Tensor) -> None:
        super().__init__()
        self._network, self._weights = network, network.weights(genomes)

    def forward(self, seen: Tensor, memory: Tensor | None = None) -> object:
        network, (players, episodes) = self._network, seen.shape[:2]
        x = seen.reshape(players, episodes * network.rows, network.inputs)  # a memory for each row
        before = None if memory is None else memory.reshape(*x.shape[:2], -1)
        logits, after = run(self._weights, network.model.activation, x, before)
        logits = logits.reshape(players, episodes, network.outputs)
        return logits if after is None else (logits, after.reshape(players, episodes, -1))
