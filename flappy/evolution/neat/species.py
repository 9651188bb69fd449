"""Species: groups of alike genomes, which compete with each other for the right to breed.

    distance = links that only one of the two has + c · the mean difference of the others' weights

The paper counts *excess* and *disjoint* links apart, but always gives them the same coefficient.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field

from flappy.evolution.strategy import stored_like
from flappy.networks.graph.genes import Graphs, Layout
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
        used = graphs.used
        genes = [graphs.links.astype(int), graphs.innovation[used].astype(int), graphs.weight[used]]
        table, number = np.full(innovations + 1, np.nan, np.float32), 0
        while len(waiting):
            old = number < len(self.records)
            holder, row = (self.representatives, number) if old else (graphs, waiting[0])
            unshared, mean_gap = _compared(holder, row, genes, table)
            distance = unshared + self.settings.weight_coefficient * mean_gap
            far = (distance >= self.threshold) & (number + 1 < MOST_SPECIES)
            labels[waiting], number = number, number + 1
            waiting, genes = waiting[far], [part.compress(far, 0) for part in genes]
        living = np.flatnonzero(np.bincount(labels))
        records = np.concatenate([self.records, np.full(number, -np.inf)])[living]
        idle = np.concatenate([self.idle, np.zeros(number)])[living]
        return living.searchsorted(labels), replace(self, records=records, idle=idle)

    def with_best(self, best: np.ndarray) -> "Species":
        """Take each species' highest fitness [S] in this generation."""
        idle = np.where(best > self.records, 0, self.idle + 1)
        return replace(self, records=np.maximum(self.records, best), idle=idle, best=best)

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
        ends = np.round(totals / totals[-1] * (children - 1)).astype(int)
        return np.diff(ends, prepend=0) + (ranks == 0)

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


def _compared(
    graphs: Graphs, row: int, others: list[np.ndarray], table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Set one graph against others: their counts of links [N], and numbers and weights [N, L].

    Returns the count of unshared links [N], and the mean difference of the shared ones' weights.
    `table` has NaN for each innovation number, and is left so.
    """
    links, innovation, weight = others
    numbers = graphs.innovation[row, : int(graphs.links[row])].astype(np.intp)
    table[numbers] = graphs.weight[row, : len(numbers)]
    gaps = np.abs(table.take(innovation) - weight)  # NaN where the one graph lacks the link
    table[numbers] = np.nan
    shared = (~np.isnan(gaps)).sum(1)
    unshared = len(numbers) + links - 2 * shared
    return unshared, np.fmax(gaps, 0).sum(1) / np.maximum(shared, 1)
