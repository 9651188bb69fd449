"""Species: groups of alike genomes, which compete with each other for the right to breed.

    distance = links that only one of the two has + c · the mean difference of the others' weights

The paper counts *excess* and *disjoint* links apart, but always gives them the same coefficient.
neat-python's distance, `per_gene`, is divided by the genomes' size, for links and nodes apart.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field

from flappy.evolution.strategy import stored_like
from flappy.networks.graph.genes import BIAS, Graphs, Layout
from flappy.parsing.checked import Checked, parse

MOST_SPECIES = 256  # each costs a pass over the population; the last takes all who are left
_ADAPTATION = 0.2  # with twice too many species, the threshold rises by 2 ** this
_THRESHOLDS = (0.01, 100_000)

Threshold = Annotated[float, Field(ge=_THRESHOLDS[0], le=_THRESHOLDS[1])]


@dataclass(frozen=True)
class Speciation(Checked):
    threshold: Threshold
    most: Annotated[int, Field(ge=1, le=MOST_SPECIES // 2)] | None
    weight_coefficient: Annotated[float, Field(ge=0, le=1000)]
    stagnation: Annotated[int, Field(ge=1, le=10**9)]
    protected: Annotated[int, Field(ge=1, le=MOST_SPECIES)]
    distance: Literal["paper", "per_gene"] = "paper"
    record: Literal["max", "mean"] = "max"
    least: Annotated[int, Field(ge=0, le=10**7)] = 0


class Members(NamedTuple):
    """Who is in which of the S species."""

    labels: np.ndarray  # [P]: each individual's species
    order: np.ndarray  # [P]: the rows, one species after another, and each best first
    sizes: np.ndarray  # [S]

    def at_rank(self, rank: np.ndarray | int, species: Any = slice(None)) -> np.ndarray:
        """The row of the member with this rank in each of these species; by default, in all."""
        return self.order[(np.cumsum(self.sizes) - self.sizes)[species] + rank]


@dataclass(frozen=True)
class Species:
    """The S species of one generation."""

    settings: Speciation
    layout: Layout
    threshold: float  # a genome joins the first species whose representative is nearer than this
    representatives: Graphs  # [S]: a member from the generation before
    records: np.ndarray  # [S]: the highest fitness that each has ever had
    idle: np.ndarray  # [S]: the generations since then
    best: np.ndarray | None = None  # [S]: the highest in this generation, once it is known

    @staticmethod
    def before_the_first(settings: Speciation, layout: Layout) -> "Species":
        representatives, nothing = layout.view(layout.blank(0)), np.zeros(0)
        return Species(settings, layout, settings.threshold, representatives, nothing, nothing)

    def sort(self, graphs: Graphs, innovations: int) -> tuple[np.ndarray, "Species"]:
        """Find each genome's species [P]. One that fits none founds a new one."""
        labels, waiting = np.zeros(len(graphs.links), int), np.arange(len(graphs.links))
        per_gene = self.settings.distance == "per_gene"
        everyone = genes = _genes(graphs, self.layout, per_gene)
        known = _genes(self.representatives, self.layout, per_gene)
        table, number = np.full(innovations + 1, np.nan, np.float32), 0
        while len(waiting):
            old = number < len(self.records)
            holder, row = (known, number) if old else (everyone, waiting[0])
            one = [part[row, : holder[0][row]] for part in holder[1:]]
            measure = _distance_per_gene if per_gene else _distance
            distance = measure(one, genes, table, self.settings.weight_coefficient)
            far = (distance >= self.threshold) & (number + 1 < MOST_SPECIES)
            labels[waiting], number = number, number + 1
            waiting, genes = waiting[far], [part.compress(far, 0) for part in genes]
        living = np.flatnonzero(np.bincount(labels))
        records = np.concatenate([self.records, np.full(number, -np.inf)])[living]
        idle = np.concatenate([self.idle, np.zeros(number)])[living]
        return living.searchsorted(labels), replace(self, records=records, idle=idle)

    def with_fitness(self, best: np.ndarray, means: np.ndarray) -> "Species":
        """Take each species' highest and mean fitness [S] in this generation."""
        level = best if self.settings.record == "max" else means
        idle = np.where(level > self.records, 0, self.idle + 1)
        return replace(self, records=np.maximum(self.records, level), idle=idle, best=best)

    @property
    def ranks(self) -> np.ndarray:
        """[S], where 0 is the species of this generation's fittest."""
        assert self.best is not None
        return np.argsort(np.argsort(-self.best, kind="stable"))

    def allot(self, shared_fitness: np.ndarray, children: int) -> np.ndarray:
        """Share the children out [S], in proportion to the sums of the members' shared fitness.

        A member's is its own over the size of its species, so such a sum is a mean. A species that
        has long stopped improving gets none, and that of the fittest gets at least one.
        """
        ranks, settings = self.ranks, self.settings
        breeds = (self.idle < settings.stagnation) | (ranks < settings.protected)
        shares = shared_fitness * breeds
        totals = np.cumsum(shares if shares.any() else breeds)
        sure = np.maximum(breeds * min(settings.least, children // breeds.sum()), ranks == 0)
        ends = np.round(totals / totals[-1] * (children - sure.sum())).astype(int)
        return np.diff(ends, prepend=0) + sure

    def surviving(self, representatives: np.ndarray, breeds: np.ndarray) -> "Species":
        """Those [S] that have bred, each with a new representative, for the next generation."""
        crowding = len(breeds) / (self.settings.most or len(breeds))
        # It never falls below the first, or every new node would found a species, and spread.
        low, high = self.settings.threshold, _THRESHOLDS[1]
        threshold = float(min(max(self.threshold * crowding**_ADAPTATION, low), high))
        kept = self.layout.view(representatives[breeds]), self.records[breeds], self.idle[breeds]
        return Species(self.settings, self.layout, threshold, *kept)

    def state(self) -> dict[str, Any]:
        arrays = {
            "representatives": self.representatives.genomes,
            "records": self.records,
            "idle": self.idle,
        }
        tensors = {f"species_{name}": torch.from_numpy(values) for name, values in arrays.items()}
        return tensors | {"species": len(self.records), "threshold": self.threshold}

    def restored(self, state: Mapping[str, Any]) -> "Species":
        count = parse(Annotated[int, Field(ge=0, le=MOST_SPECIES)], state.get("species"), "species")
        likes = {"representatives": self.layout.blank(count), "records": np.zeros(count)}
        representatives, records, idle = (
            stored_like(state, f"species_{name}", torch.from_numpy(like)).numpy()
            for name, like in (likes | {"idle": np.zeros(count)}).items()
        )
        threshold = parse(Threshold, state.get("threshold"), "threshold")
        return Species(
            self.settings, self.layout, threshold, self.layout.view(representatives), records, idle
        )


def _genes(graphs: Graphs, layout: Layout, per_gene: bool) -> list[np.ndarray]:
    """What a distance goes by: the counts of links [N], and their numbers and weights [N, L].

    `per_gene` adds which are biases, each of which stands for its node; and whether a link is
    enabled, or which activation a node has.
    """
    used = graphs.used
    genes = [graphs.links.astype(int), graphs.innovation[used].astype(int), graphs.weight[used]]
    if not per_gene:
        return genes
    is_node, trait = (graphs.source[used] == BIAS) & (genes[1] > 0), graphs.enabled[used]
    if graphs.activation.size:
        nodes = (graphs.target[used].astype(int) - layout.first_output).clip(min=0)
        trait = np.where(is_node, np.take_along_axis(graphs.activation, nodes, 1), trait)
    return [*genes, is_node, trait]


def _gaps(
    numbers: np.ndarray, own: np.ndarray, at: np.ndarray, theirs: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """How far others' values [N, L], with the innovation numbers `at`, are from one graph's own.

    NaN where it lacks the link. `table` has NaN for each innovation number, and is left so.
    """
    table[numbers] = own
    gaps = np.abs(table.take(at) - theirs)
    table[numbers] = np.nan
    return gaps


def _distance(one: list, others: list, table: np.ndarray, coefficient: float) -> np.ndarray:
    links, innovation, weight = others
    gaps = _gaps(one[0], one[1], innovation, weight, table)
    shared = (~np.isnan(gaps)).sum(1)
    mean_gap = np.fmax(gaps, 0).sum(1) / np.maximum(shared, 1)
    return len(one[0]) + links - 2 * shared + coefficient * mean_gap


def _distance_per_gene(
    one: list, others: list, table: np.ndarray, coefficient: float
) -> np.ndarray:
    (numbers, weights, nodes, traits), (links, innovation, weight, is_node, trait) = one, others
    gaps = _gaps(numbers, weights, innovation, weight, table)
    gaps += _gaps(numbers, traits, innovation, trait, table) > 0
    distance = np.zeros(len(links))
    for own, kind in ((nodes.sum(), is_node), ((~nodes).sum(), ~is_node & (innovation > 0))):
        shared, theirs = kind & ~np.isnan(gaps), kind.sum(1)
        total = own + theirs - 2 * shared.sum(1) + coefficient * gaps.sum(1, where=shared)
        distance += total / np.maximum(theirs, max(own, 1))
    return distance
