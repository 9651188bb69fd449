"""`model=graph`: its settings, and the way from its genomes to modules and back."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from flappy.errors import BadInput
from flappy.networks.graph.cascade import Activations, Cascade, room_for
from flappy.networks.graph.genes import BIAS, LINK_GENES, Graphs, Layout, Start
from flappy.networks.graph.module import GraphModule
from flappy.networks.modules import check_like
from flappy.networks.network import MODELS, Model, Network, Scale
from flappy.networks.wiring import Wiring
from flappy.parsing.checked import one_of
from flappy.workers.formulas import FORMULAS

_DTYPES = dict.fromkeys(("marks", "innovation", "source", "target", "activation"), torch.int64)
_DTYPES["enabled"] = torch.bool


@MODELS.register("graph")
@dataclass(frozen=True)
class Graph(Model):
    """conf/model/graph.yaml explains each value."""

    activation: Annotated[str, one_of({**FORMULAS, "random": ""})]
    recurrent: bool
    max_nodes: Annotated[int, Field(ge=0, le=256)]
    max_links: Annotated[int, Field(ge=0, le=8192)]
    activations: tuple[Annotated[str, one_of(FORMULAS)], ...] = ()
    activate_outputs: bool = False
    start: Start = field(default_factory=Start)

    def __post_init__(self) -> None:
        if not self.node_activations.names:
            raise BadInput("model.activation=random needs model.activations to draw from")
        if self.start.hidden > self.max_nodes:
            raise BadInput(f"model.start.hidden is more than model.max_nodes, {self.max_nodes}")
        if self.start.loops and not self.recurrent:
            raise BadInput("model.start.loops=true needs model.recurrent=true")

    @property
    def node_activations(self) -> Activations:
        names = dict.fromkeys((self.activation, *self.activations))
        return Activations(tuple(name for name in names if name != "random"), self.activate_outputs)

    def new_kinds(self, random: np.random.Generator, *shape: int) -> np.ndarray:
        """The activation genes of new nodes."""
        choices = len(self.node_activations.names) if self.activation == "random" else 1
        return random.integers(choices, size=shape)

    def network(self, input_shape: tuple[int, ...], outputs: int, shared: bool) -> Network:
        return GraphNetwork(self, input_shape, outputs, shared)


@dataclass(frozen=True)
class GraphNetwork(Network):
    grows = True

    @functools.cached_property
    def layout(self) -> Layout:
        model, kinds = self.model, len(self.model.node_activations.names)
        return Layout(
            self.inputs, self.row_outputs, model.max_nodes, model.max_links, model.start, kinds
        )

    @functools.cached_property
    def size(self) -> int:
        return self.layout.ends[-1]

    @property
    def memory(self) -> int:
        """At most."""
        return self._cascade(self.model.max_nodes).memory

    @property
    def working_floats(self) -> int:
        return self._cascade(self.model.max_nodes).working_floats

    def graphs(self, genomes: Tensor) -> Graphs:
        """The parts of genomes [P, D]. On the CPU, they share the genomes' memory."""
        return self.layout.view(genomes.detach().cpu().numpy())

    def architecture(self, genome: Tensor) -> str:
        nodes = int(self.graphs(genome[None]).nodes[0])
        kind = "loops" if self.model.recurrent else "graph"
        return f"{self.inputs}-{kind}{nodes}-{self.layout.outputs}"

    def parameters(self, genome: Tensor) -> int:
        return int(self.graphs(genome[None]).enabled.sum())

    def with_weights(self, weights: Tensor) -> Tensor:
        first = weights[:, : self.layout.first_links].cpu().numpy()
        return torch.from_numpy(self.layout.minimal(first)).to(weights.device)

    def common_weights(self, genomes: Tensor) -> Tensor:
        return torch.from_numpy(self.graphs(genomes).weight[:, : self.layout.first_links])

    def first_weights(self, draws: Tensor) -> Tensor:
        init, start, (source, _) = self.model.init, self.model.start, self.layout.first_ends
        unit, is_bias = draws[:, : len(source)].cpu().numpy(), source == BIAS
        bias_scale = init.scale if start.bias_scale is None else start.bias_scale
        biases = start.bias_mean + (0 if init.zero_biases else bias_scale) * unit
        weights = np.where(is_bias, biases, start.weight_mean + init.scale * unit)
        graphs = self.layout.view(self.layout.minimal(weights))

        random = np.random.default_rng(draws[:1, -4:].cpu().numpy().view(np.uint32).ravel())
        if graphs.activation.size:
            nodes = self.layout.outputs + start.hidden
            graphs.activation[:, :nodes] = self.model.new_kinds(random, len(unit), nodes)
        if start.share < 1 or start.one_input:
            # Each graph keeps its biases, and the links that come first in a shuffle.
            place = np.where(is_bias, np.inf, random.random(unit.shape)).argsort().argsort()
            gone = place >= round(start.share * np.sum(~is_bias))
            if start.one_input:
                gone |= source != 1 + random.integers(self.inputs, size=(len(unit), 1))
            graphs.remove_links(np.arange(len(unit)), gone & ~is_bias)
        return torch.from_numpy(graphs.genomes).to(draws.device)

    def unused_keys(self) -> dict[str, str]:
        unused = {} if self.model.start.hidden else {"start.direct": "model.start.hidden is 0"}
        if self.model.init.zero_biases:
            unused["start.bias_scale"] = "model.init.zero_biases is true"
        return unused

    def with_inputs_hidden(self, genomes: Tensor) -> Tensor:
        if not self.hidden_inputs:
            return genomes
        graphs = self.graphs(genomes.clone())
        graphs.input_gain[:] *= np.resize(self.input_mask.numpy(), self.inputs)
        return torch.from_numpy(graphs.genomes).to(genomes.device)

    def folded(self, genomes: Tensor, inputs: Scale, outputs: Scale | None) -> Tensor:
        """A graph has genes for the scale, since its outputs may feed back into it."""
        graphs = self.graphs(genomes.clone())
        centre, spread = (part.cpu().numpy() for part in self.for_each_input(inputs, self.inputs))
        graphs.input_gain[:] /= spread
        graphs.input_shift[:] -= graphs.input_gain * centre
        if outputs:
            centre, spread = (part.cpu().numpy() for part in outputs)
            graphs.output_gain[:] *= spread
            graphs.output_shift[:] = graphs.output_shift * spread + centre
        return torch.from_numpy(graphs.genomes).to(genomes.device)

    def express(self, genomes: Tensor) -> tuple[Cascade, Tensor]:
        graphs = self.graphs(self.with_inputs_hidden(genomes))
        cascade = self._cascade(int(graphs.nodes.max(initial=0)))
        return cascade, torch.from_numpy(cascade.holding(graphs, self.layout)).to(genomes.device)

    def batched(self, genomes: Tensor) -> nn.Module:
        cascade, weights = self.express(genomes)
        return cascade.batched(weights)

    def plain(self, genome: Tensor) -> GraphModule:
        graph = self.graphs(genome[None])
        genes = self._genes(graph, int(graph.nodes[0]), int(graph.links[0]))
        tensors = {name: torch.tensor(part).to(_DTYPES.get(name)) for name, part in genes.items()}
        return GraphModule(tensors, self.model.node_activations, self.model.recurrent)

    def genome(self, state_dict: Mapping[str, Tensor]) -> Tensor:
        graph = self.layout.view(self.layout.blank(1))
        nodes, links = (math.prod(np.shape(state_dict.get(key, ()))) for key in ("marks", "weight"))
        if nodes > self.model.max_nodes or links > self.layout.link_room:
            raise BadInput(
                f"its graph needs model.max_nodes={nodes} and "
                f"model.max_links={max(0, links - self.layout.first_links)}, or more"
            )
        graph.nodes[0], graph.links[0], genes = nodes, links, self._genes(graph, nodes, links)
        check_like(state_dict, {k: torch.tensor(v).to(_DTYPES.get(k)) for k, v in genes.items()})
        for name, part in genes.items():
            part[:] = state_dict[name].detach().float().cpu().numpy()
        self.layout.check(graph, self.model.recurrent)
        return torch.from_numpy(graph.genomes[0])

    def wiring(self, genome: Tensor) -> Wiring:
        graph, inputs = self.graphs(genome[None]), self.inputs
        enabled, hidden = graph.enabled[0] > 0, int(graph.nodes[0])
        count = inputs + hidden + self.layout.outputs
        source, target = (ends[0, enabled].astype(int) for ends in (graph.source, graph.target))
        weight, recurrent = graph.weight[0, enabled], self.layout.is_recurrent(source, target)

        # A wiring has no bias node, and its outputs come last.
        place = np.r_[0, :inputs, inputs + hidden : count, inputs : inputs + hidden]
        linked = source != BIAS
        biases = np.bincount(place[target[~linked]], weight[~linked], count)
        source, target, recurrent = place[source[linked]], place[target[linked]], recurrent[linked]
        is_seen = np.r_[graph.input_gain[0], np.ones(count - inputs)] != 0

        columns = np.zeros(count, int)
        for node in range(inputs, inputs + hidden):  # each is to the right of all that feed it
            columns[node] = 1 + columns[source[(target == node) & ~recurrent]].max(initial=0)
        columns[inputs + hidden :] = columns.max() + 1
        return Wiring(columns, biases, source, target, weight[linked] * is_seen[source], recurrent)

    def _cascade(self, nodes: int) -> Cascade:
        shapes = (self.input_shape, self.outputs, self.shared)
        return Cascade(self.model, *shapes, room_for(nodes), noise=self.noise)

    @staticmethod
    def _genes(graph: Graphs, nodes: int, links: int) -> dict[str, np.ndarray]:
        """One graph's parts with no padding, by the keys of its state_dict."""
        lengths = {"marks": nodes} | dict.fromkeys(LINK_GENES, links)
        lengths["activation"] = graph.output_gain.shape[1] + nodes
        names = Graphs._fields[3:] if graph.activation.size else Graphs._fields[3:-1]
        return {name: getattr(graph, name)[0, : lengths.get(name)] for name in names}
