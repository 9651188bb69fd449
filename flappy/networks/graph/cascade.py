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

from flappy.networks.activations import ACTIVATIONS, IN_TORCH
from flappy.networks.graph.genes import Graphs, Layout
from flappy.networks.layered import Layered, weighted_sum
from flappy.networks.network import Forward
from flappy.networks.rounding import Bounds
from flappy.workers.formulas import MOST_REMEMBERED
from flappy.workers.nodes import Nodes
from flappy.workers.unrolled import Unit


class Weights(NamedTuple):
    """Of P cascades. Their N nodes are the hidden ones, in order, and then the outputs."""

    from_inputs: Tensor  # [P, N, inputs]
    bias: Tensor  # [P, N]
    between: Tensor  # [P, N, N]: to each node, from each node
    output_gain: Tensor  # [P, outputs]
    output_shift: Tensor
    kinds: Tensor  # [P, N]: an index into the activations' names; [P, 0] if there is only one


class Activations(NamedTuple):
    names: tuple[str, ...]
    on_outputs: bool  # if not, a logit is a plain sum


def run(
    weights: Weights, activations: Activations, x: Tensor, memory: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """One step, from inputs [P, E, inputs] and the nodes' last values [P, E, N], if any link is
    recurrent. Returns the logits [P, E, outputs], and the nodes' new values.
    """
    nodes = weights.bias.shape[1]
    hidden = nodes - weights.output_gain.shape[1]
    totals = weighted_sum(weights.bias[:, None], weights.from_inputs, x)

    def activate(totals: Tensor, which: slice) -> Tensor:
        values, *others = (IN_TORCH[name](totals) for name in activations.names)
        for kind, other in enumerate(others, 1):
            values = torch.where(weights.kinds[:, None, which] == kind, other, values)
        return values

    def sent(totals: Tensor, source: int, value: Tensor, targets: slice) -> Tensor:
        return weighted_sum(totals, weights.between[:, targets, source, None], value)

    if memory is not None:
        for source in range(nodes):
            last = source + 1 if source < hidden else nodes
            earlier = sent(totals[..., :last], source, memory[..., source, None], slice(last))
            totals = torch.cat([earlier, totals[..., last:]], -1)
    values = []
    for source in range(hidden):  # `totals` is left with the later nodes
        values.append(activate(totals[..., :1], slice(source, source + 1)))
        totals = sent(totals[..., 1:], source, values[-1], slice(source + 1, None))
    outputs = activate(totals, slice(hidden, None)) if activations.on_outputs else totals
    logits = outputs * weights.output_gain[:, None] + weights.output_shift[:, None]
    if memory is None:
        return logits, None
    values.append(activate(totals, slice(hidden, None)))
    return logits, torch.cat(values, -1).clamp(-MOST_REMEMBERED, MOST_REMEMBERED)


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
        return self.nodes * (self.inputs + 1 + self.nodes) + 2 * self.row_outputs + self.kinds + 1

    @property
    def kinds(self) -> int:
        """How many genes say which activation a node has."""
        return self.nodes if len(self.model.node_activations.names) > 1 else 0

    @property
    def memory(self) -> int:
        return self.rows * self.nodes if self.model.recurrent else 0

    @property
    def working_floats(self) -> int:
        return self.rows * self.nodes * (self.inputs + 6)

    def weights(self, genomes: Tensor) -> Weights:
        first, outputs = self.layers[0], self.nodes - self.hidden
        between, *rest = genomes[:, first.biases.stop : -1].split(
            [self.nodes**2, outputs, outputs, self.kinds], 1
        )
        return Weights(*first.views(genomes), between.unflatten(1, (self.nodes, -1)), *rest)

    def batched(self, genomes: Tensor) -> nn.Module:
        return BatchedCascade(self, genomes)

    def in_numpy(self) -> Callable[[np.ndarray], Forward]:
        read = self._reader()
        return lambda genome: read(genome).forward()

    def in_python(self) -> Callable[[np.ndarray], list[Unit] | None]:
        read = self._reader()
        return lambda genome: read(genome).units()

    def _reader(self) -> Callable[[np.ndarray], Nodes]:
        """It leaves out the nodes that only fill it up, which depend on the rest of the batch."""
        read, start = self.layers[0].in_numpy(), self.layers[0].biases.stop
        room, nodes, outputs, recurrent = (
            self.hidden,
            self.nodes,
            self.row_outputs,
            self.model.recurrent,
        )
        (names, on_outputs), end = self.model.node_activations, start + nodes**2

        def reader(genome: np.ndarray) -> Nodes:
            kept = np.array([*range(int(genome[-1])), *range(room, nodes)])
            weight, bias = (part[kept] for part in read(genome))
            between = genome[start:end].reshape(nodes, nodes)[kept[:, None], kept]
            gain, shift = genome[end : end + 2 * outputs].reshape(2, -1).copy()
            kinds = genome[end + 2 * outputs : -1].tolist() or [0] * nodes
            own = [names[int(kinds[node])] for node in kept]
            return Nodes(weight, bias, between, gain, shift, own, on_outputs, recurrent)

        return reader

    def with_weights(self, weights: Tensor) -> Tensor:
        first = self.size - 1 - self.kinds
        kinds = torch.arange(self.kinds).expand(len(weights), -1) % len(
            self.model.node_activations.names
        )
        return torch.cat(
            [weights[:, :first], kinds, torch.full_like(weights[:, -1:], self.hidden)], 1
        )

    def hidden_values(self, genome: Tensor, seen: Tensor, memory: Tensor) -> list[Tensor]:
        before = memory if self.memory else torch.zeros(len(seen), self.rows * self.nodes)
        _, after = self.batched(genome[None])(seen[None], before[None])
        return [after.view(len(seen) * self.rows, -1)[:, : int(genome[-1])]]

    def tie_margin(self, genome: Tensor) -> float | None:
        if self.kinds or self.model.activate_outputs or self.model.activation not in ACTIVATIONS:
            return None
        weights = self.weights(genome[None].detach().cpu().double().abs())
        from_inputs, bias, between, gain, shift, _ = (part[0] for part in weights)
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
        own, kinds = graphs.activation, np.zeros((count, self.kinds), np.float32)
        if self.kinds:
            most = min(self.hidden, layout.max_nodes)
            kinds[:, :most] = own[:, layout.outputs : layout.outputs + most]
            kinds[:, self.hidden :] = own[:, : layout.outputs]
        last = np.hstack([graphs.output_gain, graphs.output_shift, kinds, graphs.nodes[:, None]])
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
        logits, after = run(self._weights, network.model.node_activations, x, before)
        logits = logits.reshape(players, episodes, network.outputs)
        return logits if after is None else (logits, after.reshape(players, episodes, -1))
