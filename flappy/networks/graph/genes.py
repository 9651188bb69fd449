"""A graph's genome: its nodes and its links, padded so that a population is one tensor.

Nodes are numbered: 0 is the *bias*, whose value is always 1; then come the inputs, the outputs, and
the hidden nodes. In a step, the hidden nodes are worked out in their order, and then the outputs.
A link is *recurrent* if its source has not had its turn by then, or is an output. It carries the
value that the source had in the step before.
"""

import functools
import itertools
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from flappy.errors import BadInput
from flappy.parsing.checked import Checked, Share

BIAS = 0
LINK_GENES = ("innovation", "source", "target", "weight", "enabled")
MOST_INNOVATIONS = 2**24  # a float32 holds no larger whole number exactly

Mean = Annotated[float, Field(ge=-1000, le=1000)]


@dataclass(frozen=True, kw_only=True)
class Start(Checked):
    """The first generation's graphs. conf/model/graph.yaml explains each value."""

    hidden: Annotated[int, Field(ge=0, le=256)] = 0
    direct: bool = True
    loops: bool = False
    share: Share = 1.0
    one_input: bool = False
    weight_mean: Mean = 0.0
    bias_mean: Mean = 0.0
    bias_scale: Annotated[float, Field(ge=0, le=1000)] | None = None


@dataclass(frozen=True)
class Layout:
    inputs: int
    outputs: int
    max_nodes: int  # hidden ones
    max_links: int  # besides the first ones
    start: Start
    activations: int  # that a node can choose from

    @property
    def first_output(self) -> int:
        return 1 + self.inputs

    @property
    def first_hidden(self) -> int:
        return self.first_output + self.outputs

    @functools.cached_property
    def first_ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The source and the target of each link that a graph may start with."""
        start, outputs = self.start, self.outputs
        linked = np.zeros((outputs + start.hidden, self.first_hidden + start.hidden), bool)
        linked[:, BIAS] = linked[outputs:, : self.first_output] = True
        linked[:outputs, 1 : self.first_output] = start.direct or not start.hidden
        linked[:outputs, self.first_hidden :] = True
        np.fill_diagonal(linked[:, self.first_output :], start.loops)
        target, source = np.nonzero(linked)
        return source, self.first_output + target

    @property
    def first_links(self) -> int:
        return len(self.first_ends[0])

    @property
    def link_room(self) -> int:
        return self.first_links + self.max_links

    @functools.cached_property
    def ends(self) -> list[int]:
        """Of a genome's parts, in the order of `Graphs`."""
        scales = [self.inputs, self.inputs, self.outputs, self.outputs]
        kinds = self.outputs + self.max_nodes if self.activations > 1 else 0
        return np.cumsum([1, 1, self.max_nodes, *[self.link_room] * 5, *scales, kinds]).tolist()

    def is_output(self, node: np.ndarray) -> np.ndarray:
        return (node >= self.first_output) & (node < self.first_hidden)

    def is_recurrent(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.is_output(source) | ((source >= target) & ~self.is_output(target))

    def view(self, genomes: np.ndarray) -> "Graphs":
        """Name the parts of genomes [P, D]. Changing a part changes the genomes."""
        rest = [genomes[:, start:end] for start, end in itertools.pairwise(self.ends[1:])]
        return Graphs(genomes, genomes[:, 0], genomes[:, 1], *rest)

    def minimal(self, weights: np.ndarray) -> np.ndarray:
        """Genomes [P, D] with all the first links, from their weights [P, first_links]."""
        graphs, count = self.view(self.blank(len(weights))), self.first_links
        graphs.nodes[:] = hidden = self.start.hidden
        graphs.marks[:, :hidden] = 1 + np.arange(hidden)
        graphs.links[:], graphs.innovation[:, :count] = count, 1 + np.arange(count)
        graphs.source[:, :count], graphs.target[:, :count] = self.first_ends
        graphs.weight[:, :count], graphs.enabled[:, :count] = weights, 1
        graphs.input_gain[:] = graphs.output_gain[:] = 1
        return graphs.genomes

    def blank(self, count: int) -> np.ndarray:
        return np.zeros((count, self.ends[-1]), np.float32)

    def check(self, graphs: "Graphs", recurrent: bool) -> None:
        """Raise BadInput for genomes from a file that are no such graphs."""

        def within(values: np.ndarray, low: object, high: object) -> bool:
            return bool(((values >= low) & (values <= high) & (values % 1 == 0)).all())

        if not (
            within(graphs.nodes, 0, self.max_nodes) and within(graphs.links, 0, self.link_room)
        ):
            raise BadInput("it has more nodes or links than model.max_nodes and max_links allow")
        real = np.arange(self.link_room) < graphs.links[:, None]
        last = np.repeat(self.first_hidden - 1 + graphs.nodes, graphs.links.astype(int))
        source, target = graphs.source[real], graphs.target[real]
        if not (within(source, 0, last) and within(target, self.first_output, last)):
            raise BadInput("a link leads from or to a node that it can't")
        if not recurrent and self.is_recurrent(source, target).any():
            raise BadInput("it has a recurrent link, but model.recurrent is false")
        rising = np.diff(graphs.innovation, prepend=0)[real] > 0
        numbers = (graphs.innovation, graphs.marks)
        if not (rising.all() and all(within(values, 0, MOST_INNOVATIONS) for values in numbers)):
            raise BadInput("its links' innovation numbers must be whole, and rise from 1 up")
        if graphs.innovation[~real].any() or not within(graphs.enabled, 0, real):
            raise BadInput("its links are damaged")
        if not within(graphs.activation, 0, self.activations - 1):
            raise BadInput("a node has an activation that model.activations doesn't list")


class Graphs(NamedTuple):
    """P graphs, as float32 views into their genomes. Past a graph's own genes, all are 0."""

    genomes: np.ndarray  # [P, D]
    nodes: np.ndarray  # [P]: how many hidden nodes each has
    links: np.ndarray  # [P]
    marks: np.ndarray  # [P, max_nodes]: a hidden node's is its first link's innovation number
    # These five are [P, link_room], oldest link first.
    innovation: np.ndarray  # the same in every graph that has inherited the link
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    enabled: np.ndarray  # 1 or 0
    # `normalise` sets these. An input node's value, or a logit, is x · gain + shift.
    input_gain: np.ndarray
    input_shift: np.ndarray
    output_gain: np.ndarray
    output_shift: np.ndarray
    activation: np.ndarray  # [P, outputs + max_nodes]: an index; [P, 0] if there is no choice

    @property
    def used(self) -> tuple[slice, slice]:
        """An index that leaves out the room for links which no graph has filled."""
        return np.s_[:, : int(self.links.max(initial=0))]

    @property
    def link_genes(self) -> tuple[np.ndarray, ...]:
        return tuple(getattr(self, name) for name in LINK_GENES)

    def remove_links(self, rows: np.ndarray, gone: np.ndarray) -> None:
        """Take the links that `gone` [rows, L] marks out of these graphs. L covers all theirs."""
        order, width = np.argsort(gone, axis=1, kind="stable"), gone.shape[1]
        self.links[rows] -= gone.sum(1)
        left = np.arange(width) < self.links[rows, None]
        for part in self.link_genes:
            part[rows, :width] = np.where(left, part[rows[:, None], order], 0)
