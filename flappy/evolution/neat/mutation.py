"""NEAT's three mutations: other weights, a new link, and a new node."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from flappy.errors import BadInput
from flappy.evolution.strategy import StepSize
from flappy.networks.graph.genes import BIAS, MOST_INNOVATIONS, Graphs, Layout
from flappy.parsing.checked import Checked, Share

_TRIES = 8  # at finding two nodes that are not linked yet
_NEW_WEIGHT = 1.0  # the deviation of a new or a replaced weight


@dataclass(frozen=True)
class Mutation(Checked):
    add_node: Share
    add_link: Share
    child_rate: Share
    gene_rate: Share
    replace_rate: Share
    sigma_min: StepSize
    sigma_max: StepSize
    max_weight: Annotated[float, Field(gt=0, le=1e6)]

    def __post_init__(self) -> None:
        if self.sigma_min > self.sigma_max:
            raise BadInput("algo.mutation.sigma_min is more than algo.mutation.sigma_max")

    def change_weights(self, graphs: Graphs, random: np.random.Generator) -> None:
        """weight ← weight + N(0, σ²), or now and then a new draw; in place."""
        weight, count = graphs.weight[graphs.used], len(graphs.links)
        spread = math.log(self.sigma_max / self.sigma_min)
        sigma = (self.sigma_min * np.exp(spread * random.random((count, 1)))).astype(np.float32)
        luck = random.random(weight.shape, np.float32)
        changes = (luck < self.gene_rate) & (random.random((count, 1)) < self.child_rate)
        changes &= graphs.innovation[graphs.used] > 0
        noise = random.standard_normal(weight.shape, np.float32)
        replaced = luck < self.gene_rate * self.replace_rate
        new = np.where(replaced, _NEW_WEIGHT * noise, weight + sigma * noise)
        np.copyto(weight, new.clip(-self.max_weight, self.max_weight), where=changes)


class Growth:
    """One generation's new genes. Children that make the same change get the same numbers."""

    def __init__(
        self, layout: Layout, recurrent: bool, innovations: int, random: np.random.Generator
    ) -> None:
        self._layout, self._recurrent, self._random = layout, recurrent, random
        self.innovations = innovations  # the last number given out
        self.refused = {"max_nodes": 0, "max_links": 0}  # changes that found no room

    def add_links(self, graphs: Graphs, rate: float) -> None:
        """In this share of the graphs, link two nodes that were not linked."""
        layout, random = self._layout, self._random
        rows = self._chosen(graphs, rate, nodes=0, links=1)
        count = layout.first_hidden + graphs.nodes[rows, None].astype(int)
        source = random.integers(BIAS, count, (len(rows), _TRIES))
        target = random.integers(layout.first_output, count, (len(rows), _TRIES))
        old = graphs.source[graphs.used][rows], graphs.target[graphs.used][rows]
        exists = (source[..., None] == old[0][:, None]) & (target[..., None] == old[1][:, None])
        fits = ~exists.any(2) & (self._recurrent | ~layout.is_recurrent(source, target))
        found = np.flatnonzero(fits.any(1))
        first = fits[found].argmax(1)
        rows, source, target = rows[found], source[found, first], target[found, first]

        ends = [self._marks(graphs, rows, node) for node in (source, target)]
        numbers = self._numbers(ends[0] * 4 * MOST_INNOVATIONS + ends[1], each=1)
        _append(graphs, rows, numbers, source, target, random.normal(0, _NEW_WEIGHT, len(rows)))

    def add_nodes(self, graphs: Graphs, rate: float) -> None:
        """In this share of the graphs, put a new node in the place of a link.

        The link into it weighs 1, and the link out of it as much as the old one, so that the graph
        behaves much as before. It also gets a link from the bias, which weighs 0.
        """
        layout, random = self._layout, self._random
        rows = self._chosen(graphs, rate, nodes=1, links=3)
        source, target, enabled = (
            part[graphs.used][rows] for part in (graphs.source, graphs.target, graphs.enabled)
        )
        fits = (enabled > 0) & (source != BIAS) & ~layout.is_recurrent(source, target)
        found = np.flatnonzero(fits.any(1))
        if not len(found):
            return
        rows, link = rows[found], ((1 + random.random(fits.shape)) * fits)[found].argmax(1)
        source, target = source[found, link].astype(int), target[found, link].astype(int)
        numbers = self._numbers(graphs.innovation[rows, link].astype(np.int64), each=3)

        # Its turn comes anywhere between those of the link's ends, and later nodes move up by one.
        end = layout.first_hidden + graphs.nodes[rows].astype(int)
        latest = np.where(layout.is_output(target), end, target)
        node = random.integers(np.maximum(source + 1, layout.first_hidden), latest + 1)
        for ends in (graphs.source, graphs.target):
            ends[rows] += ends[rows] >= node[:, None]
        slots, slot = np.arange(layout.max_nodes), node - layout.first_hidden
        graphs.marks[rows] = graphs.marks[rows[:, None], slots - (slots > slot[:, None])]
        graphs.marks[rows, slot] = numbers
        graphs.nodes[rows] += 1

        graphs.enabled[rows, link] = 0
        _append(graphs, rows, numbers, source, node, 1)
        _append(
            graphs, rows, numbers + 1, node, graphs.target[rows, link], graphs.weight[rows, link]
        )
        _append(graphs, rows, numbers + 2, BIAS, node, 0)

    def _chosen(self, graphs: Graphs, rate: float, nodes: int, links: int) -> np.ndarray:
        """Draw this share of the rows, and keep those with room for so many more genes."""
        rows = np.flatnonzero(self._random.random(len(graphs.links)) < rate)
        full_of_nodes = graphs.nodes[rows] + nodes > self._layout.max_nodes
        full_of_links = graphs.links[rows] + links > self._layout.link_room
        self.refused["max_nodes"] += int(full_of_nodes.sum())
        self.refused["max_links"] += int((full_of_links & ~full_of_nodes).sum())
        return rows[~(full_of_nodes | full_of_links)]

    def _marks(self, graphs: Graphs, rows: np.ndarray, node: np.ndarray) -> np.ndarray:
        """A number for each node that is the same in every graph that has it."""
        marks, hidden = node.copy(), node >= self._layout.first_hidden
        own = graphs.marks[rows[hidden], node[hidden] - self._layout.first_hidden]
        marks[hidden] = self._layout.first_hidden + own.astype(np.int64)
        return marks

    def _numbers(self, changes: np.ndarray, each: int) -> np.ndarray:
        """Give each distinct change so many new innovation numbers, and return the first."""
        distinct, index = np.unique(changes, return_inverse=True)
        first, self.innovations = self.innovations + 1, self.innovations + each * len(distinct)
        return first + each * index


def _append(graphs: Graphs, rows: np.ndarray, *genes: object) -> None:
    """Give each of these graphs a link, from its innovation number, source, target and weight."""
    parts = (graphs.innovation, graphs.source, graphs.target, graphs.weight, graphs.enabled)
    link = graphs.links[rows].astype(int)
    for part, values in zip(parts, (*genes, 1), strict=True):
        part[rows, link] = values
    graphs.links[rows] = link + 1


def renumbered(*populations: Graphs) -> int:
    """Close the gaps that extinct links have left in the numbers, and return the last."""
    parts = [part for graphs in populations for part in (graphs.innovation, graphs.marks)]
    living = np.unique(np.concatenate([[0], *map(np.unique, parts)]))
    for part in parts:
        part[:] = np.searchsorted(living, part)
    return len(living) - 1
