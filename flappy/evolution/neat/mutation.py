"""NEAT's mutations: other weights, a new link and a new node; and, if asked for, their removal."""

import math
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field

from flappy.errors import BadInput
from flappy.evolution.strategy import StepSize
from flappy.networks.graph.genes import BIAS, MOST_INNOVATIONS, Graphs, Layout, Mean
from flappy.networks.graph.graph import GraphNetwork
from flappy.parsing.checked import Checked, Share


@dataclass(frozen=True)
class Noise(Checked):
    """How weights change: weight ← weight + N(0, σ²), or now and then a new draw."""

    gene_rate: Share
    replace_rate: Share
    sigma_min: StepSize
    sigma_max: StepSize
    max_weight: Annotated[float, Field(gt=0, le=1e6)]
    new_mean: Mean = field(default=0.0, kw_only=True)
    new_scale: Annotated[float, Field(ge=0, le=1000)] = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        if self.sigma_min > self.sigma_max:
            raise BadInput("algo.mutation.sigma_min is more than algo.mutation.sigma_max")

    def drawn(self, noise: np.ndarray) -> np.ndarray:
        """New weights, from draws of N(0, 1)."""
        return (self.new_mean + self.new_scale * noise).clip(-self.max_weight, self.max_weight)

    def changed(
        self, weight: np.ndarray, size: np.ndarray, luck: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        """Weights [P, L]. `size` [P, 1] and `luck` are uniform draws, and `noise` is Gaussian."""
        spread = math.log(self.sigma_max / self.sigma_min)
        sigma = (self.sigma_min * np.exp(spread * size)).astype(np.float32)
        nudged = (weight + sigma * noise).clip(-self.max_weight, self.max_weight)
        new = np.where(luck < self.gene_rate * self.replace_rate, self.drawn(noise), nudged)
        return np.where(luck < self.gene_rate, new, weight)


@dataclass(frozen=True)
class Mutation(Noise):
    add_node: Share
    add_link: Share
    child_rate: Share
    link_tries: Annotated[int, Field(ge=1, le=64)] = 8
    delete_node: Share = 0.0
    delete_link: Share = 0.0
    toggle_rate: Share = 0.0
    activation_rate: Share = 0.0
    biases: Noise | None = None

    def change_weights(self, graphs: Graphs, random: np.random.Generator) -> None:
        weight, count = graphs.weight[graphs.used], len(graphs.links)
        size, luck = random.random((count, 1)), random.random(weight.shape, np.float32)
        changes = (random.random((count, 1)) < self.child_rate) & (
            graphs.innovation[graphs.used] > 0
        )
        draws = size, luck, random.standard_normal(weight.shape, np.float32)
        new = self.changed(weight, *draws)
        if self.biases:
            new = np.where(
                graphs.source[graphs.used] == BIAS, self.biases.changed(weight, *draws), new
            )
        np.copyto(weight, new, where=changes)

    def clip(self, graphs: Graphs) -> None:
        most = np.where(graphs.source == BIAS, (self.biases or self).max_weight, self.max_weight)
        graphs.weight[:] = graphs.weight.clip(-most, most)

    def change_switches(self, graphs: Graphs, layout: Layout, random: np.random.Generator) -> None:
        """Turn some links on or off, and draw some nodes' activations anew."""
        if self.toggle_rate:
            enabled = graphs.enabled[graphs.used]
            flips = (random.random(enabled.shape) < self.toggle_rate) & (
                graphs.source[graphs.used] != BIAS
            )
            enabled[flips] = 1 - enabled[flips]
        if self.activation_rate and (genes := graphs.activation).size:
            real = np.arange(genes.shape[1]) < layout.outputs + graphs.nodes[:, None]
            changes = real & (random.random(genes.shape) < self.activation_rate)
            genes[changes] = random.integers(layout.activations, size=changes.sum())


class Growth:
    """One generation's new genes. Children that make the same change get the same numbers."""

    def __init__(
        self,
        network: GraphNetwork,
        settings: Mutation,
        innovations: int,
        random: np.random.Generator,
    ) -> None:
        self._layout, self._model = network.layout, network.model
        self._settings, self._random = settings, random
        self.innovations = innovations  # the last number given out
        self.refused = {"max_nodes": 0, "max_links": 0}  # changes that found no room

    def delete_links(self, graphs: Graphs) -> None:
        """In some of the graphs, take out a link that is no bias."""
        if rate := self._settings.delete_link:
            rows = self._chosen(graphs, rate, nodes=0, links=0)
            fits = graphs.source[graphs.used][rows] != BIAS
            link = ((1 + self._random.random(fits.shape)) * fits).argmax(1) if len(rows) else rows
            graphs.remove_links(rows, fits & (np.arange(fits.shape[1]) == link[:, None]))

    def delete_nodes(self, graphs: Graphs) -> None:
        """In some of the graphs, take out a hidden node with its links. Later ones move down."""
        if not (rate := self._settings.delete_node):
            return
        layout, rows = self._layout, self._chosen(graphs, rate, nodes=0, links=0)
        rows = rows[graphs.nodes[rows] > 0]
        slot = self._random.integers(graphs.nodes[rows, None].astype(int))
        node, used = layout.first_hidden + slot, graphs.used
        graphs.remove_links(
            rows, (graphs.source[used][rows] == node) | (graphs.target[used][rows] == node)
        )
        for ends in (graphs.source, graphs.target):
            ends[rows] -= ends[rows] > node
        for genes in (graphs.marks, graphs.activation[:, layout.outputs :]):
            genes[rows] = np.where(
                np.arange(genes.shape[1]) < slot, genes[rows], np.roll(genes[rows], -1, 1)
            )
            genes[rows, -1:] = 0
        graphs.nodes[rows] -= 1

    def add_links(self, graphs: Graphs) -> None:
        """In some of the graphs, link two nodes that were not linked."""
        layout, random = self._layout, self._random
        rows = self._chosen(graphs, self._settings.add_link, nodes=0, links=1)
        count = layout.first_hidden + graphs.nodes[rows, None].astype(int)
        tries = len(rows), self._settings.link_tries
        source = random.integers(BIAS, count, tries)
        target = random.integers(layout.first_output, count, tries)
        old = graphs.source[graphs.used][rows], graphs.target[graphs.used][rows]
        exists = (source[..., None] == old[0][:, None]) & (target[..., None] == old[1][:, None])
        fits = ~exists.any(2) & (self._model.recurrent | ~layout.is_recurrent(source, target))
        found = np.flatnonzero(fits.any(1))
        first = fits[found].argmax(1)
        rows, source, target = rows[found], source[found, first], target[found, first]

        ends = [self._marks(graphs, rows, node) for node in (source, target)]
        numbers = self._numbers(ends[0] * 4 * MOST_INNOVATIONS + ends[1], each=1)
        weights = self._settings.drawn(random.normal(size=len(rows)))
        _append(graphs, rows, numbers, source, target, weights)

    def add_nodes(self, graphs: Graphs) -> None:
        """In some of the graphs, put a new node in the place of a link.

        The link into it weighs 1, and the link out of it as much as the old one, so that the graph
        behaves much as before. It also gets a link from the bias, which weighs 0.
        """
        layout, random = self._layout, self._random
        rows = self._chosen(graphs, self._settings.add_node, nodes=1, links=3)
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
        if (kinds := graphs.activation[:, layout.outputs :]).size:
            kinds[rows] = kinds[rows[:, None], slots - (slots > slot[:, None])]
            kinds[rows, slot] = self._model.new_kinds(random, len(rows))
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
    link = graphs.links[rows].astype(int)
    for part, values in zip(graphs.link_genes, (*genes, 1), strict=True):
        part[rows, link] = values
    graphs.links[rows] = link + 1


def renumbered(*populations: Graphs) -> int:
    """Close the gaps that extinct links have left in the numbers, and return the last."""
    parts = [part for graphs in populations for part in (graphs.innovation, graphs.marks)]
    living = np.unique(np.concatenate([[0], *map(np.unique, parts)]))
    for part in parts:
        part[:] = np.searchsorted(living, part)
    return len(living) - 1
