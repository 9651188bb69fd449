"""NEAT: Stanley and Miikkulainen (2002), "Evolving Neural Networks through Augmenting Topologies".

    (1)  Networks start minimal, and gain nodes and links by mutation.              mutation.py
    (2)  Each new link gets an *innovation number*, which its heirs keep. These
         historical markings line two genomes up for crossover.                     crossover.py
    (3)  They also measure how alike two genomes are. Alike ones form a *species*,
         whose members share their fitness, so that a new shape has time to find
         its weights before it must compete with everyone.                          species.py

Unlike the paper, the distance that separates species rises while there are too many of them, so
that one setting suits any game. And each child draws its own mutation size, as in ga.py.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from flappy.errors import BadInput
from flappy.evolution.neat.crossover import cross
from flappy.evolution.neat.mutation import Growth, Mutation, renumbered
from flappy.evolution.neat.species import Speciation, Species
from flappy.evolution.sampling import random_genomes
from flappy.evolution.strategy import Algorithm, Search, Strategy
from flappy.networks import Network
from flappy.networks.graph.genes import MOST_INNOVATIONS, Graphs
from flappy.networks.graph.graph import GraphNetwork
from flappy.parsing.checked import Share, parse
from flappy.system import seeds

_MOST_NEW_LINKS = 4  # of one child


@dataclass(frozen=True)
class Neat(Algorithm):
    """conf/algo/neat.yaml explains each value."""

    species: Speciation
    survivor_share: Share
    elite_from: Annotated[int, Field(ge=1, le=10_000_000)]
    crossover_rate: Share
    interspecies_rate: Share
    stay_disabled: Share
    mutation: Mutation

    def check(self, population_size: int, network: Network) -> None:
        if not isinstance(network, GraphNetwork):
            raise BadInput(
                f"algo={self.name} grows its own networks, model=graph, and can't take "
                f"model={network.model.kind}"
                + "; model.recurrent=true gives them memory"
                * bool(network.memory)
            )
        if _MOST_NEW_LINKS * population_size > MOST_INNOVATIONS // 2:
            raise BadInput(f"algo={self.name} takes a population_size of at most 2,097,152")

    def unused_keys(self) -> dict[str, str]:
        crossing = () if self.crossover_rate else ("interspecies_rate", "stay_disabled")
        return dict.fromkeys(crossing, "crossover_rate is 0")

    def strategy(self, search: Search) -> Strategy:
        return NeatStrategy(self, search)


class NeatStrategy(Strategy):
    def __init__(self, settings: Neat, search: Search) -> None:
        assert isinstance(search.network, GraphNetwork)
        self._settings, self._search, self._network = settings, search, search.network
        self._layout, self._generation = search.network.layout, 0
        self._measures: dict[str, float] = {}
        self._graphs = self._first_population()
        self._species = Species.before_the_first(settings.species, self._layout)
        self._innovations = int(self._graphs.innovation.max())  # the last number given out

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(seeds.derive(self._search.seed, "breeding", self._generation))

    def _first_population(self) -> Graphs:
        """Minimal graphs; or in a warm start, one exact copy and clones with other weights."""
        search, size = self._search, self._search.population_size
        if search.start is None:
            return self._network.graphs(random_genomes(self._network, size, search.generator(0)))
        graphs = self._network.graphs(search.start.repeat(size, 1))
        self._settings.mutation.change_weights(
            self._layout.view(graphs.genomes[1:]), self._random()
        )
        return graphs

    def ask(self) -> Tensor:
        return torch.from_numpy(self._graphs.genomes).to(self._search.device)

    def tell(self, fitness: Tensor) -> None:
        self._generation += 1
        settings, old, random = self._settings, self._graphs, self._random()
        values = _comparable(fitness)

        # Sort the population into species, and each species best first; of equals, the smaller.
        labels, species = self._species.sort(old, self._innovations)
        order, sizes = np.lexsort((old.links, -values, labels)), np.bincount(labels)
        firsts = np.cumsum(sizes) - sizes  # where each species begins in `order`

        # Shared fitness decides how many children each species has.
        species = species.with_best(values[order[firsts]])
        children = species.allot(np.bincount(labels, values - values.min()) / sizes, len(values))
        keeps_its_best = (sizes >= settings.elite_from) | (species.ranks == 0)
        keeps_its_best &= children > 0
        elites = order[firsts[keeps_its_best]]

        # Select parents among each species' best, and cross them.
        home = np.repeat(np.arange(len(sizes)), children - keeps_its_best)
        breeders = np.maximum(np.ceil(settings.survivor_share * sizes - 1e-9), 1).astype(int)
        abroad = random.random(len(home)) < settings.interspecies_rate
        other = np.where(abroad, random.permutation(home), home)
        parents, mates = (order[firsts[s] + random.integers(breeders[s])] for s in (home, other))
        mates = np.where(random.random(len(home)) < settings.crossover_rate, mates, parents)
        smaller = (values[mates] == values[parents]) & (old.links[mates] < old.links[parents])
        swap = (values[mates] > values[parents]) | smaller
        fitter, weaker = np.where(swap, mates, parents), np.where(swap, parents, mates)
        new = self._layout.view(old.genomes[np.concatenate([elites, fitter])])
        offspring = self._layout.view(new.genomes[len(elites) :])
        cross(offspring, old, fitter, weaker, settings.stay_disabled, random)

        # Mutate.
        settings.mutation.change_weights(offspring, random)
        growth = Growth(self._layout, self._network.model.recurrent, self._innovations, random)
        growth.add_links(offspring, settings.mutation.add_link)
        growth.add_nodes(offspring, settings.mutation.add_node)

        self._report(old, len(sizes), growth)
        representatives = old.genomes[order[firsts + random.integers(sizes)]]
        self._graphs, self._species = new, species.surviving(representatives, children > 0)
        self._innovations = growth.innovations
        if self._innovations + _MOST_NEW_LINKS * len(values) > MOST_INNOVATIONS:
            self._innovations = renumbered(new, self._species.representatives)

    def _report(self, played: Graphs, species: int, growth: Growth) -> None:
        self._measures = {
            "species": species,
            "nodes": float(played.nodes.mean(dtype=np.float64)),
            "links": int(np.count_nonzero(played.enabled[played.used])) / len(played.links),
            "most_nodes": float(played.nodes.max()),
            "growth_refused": sum(growth.refused.values()),
        }
        if limits := [key for key, count in growth.refused.items() if count]:
            limit = f"model.{limits[0]}={getattr(self._network.model, limits[0])}"
            self.notice = (
                f"some networks have reached {limit}, and grow no further; a new run with "
                "init_from= can have a higher limit"
            )

    @property
    def measures(self) -> dict[str, float]:
        return self._measures

    @property
    def mutation_size(self) -> float:
        return (self._settings.mutation.sigma_min * self._settings.mutation.sigma_max) ** 0.5

    def state_dict(self) -> dict[str, Any]:
        population = torch.from_numpy(self._graphs.genomes)
        return {"population": population, "innovations": self._innovations} | self._species.state()

    def load_state_dict(self, state: Mapping[str, Any], generation: int) -> None:
        stored = self._search.stored(state, "population", *self._graphs.genomes.shape)
        self._graphs, self._generation = self._network.graphs(stored), generation
        self._species = self._species.restored(state)
        newest = 0
        for graphs in (self._graphs, self._species.representatives):
            self._layout.check(graphs, self._network.model.recurrent)
            newest = max(newest, int(graphs.innovation.max(initial=0)))
        count = Annotated[int, Field(ge=newest, le=MOST_INNOVATIONS)]
        self._innovations = parse(count, state.get("innovations"), "innovations")


def _comparable(fitness: Tensor) -> np.ndarray:
    """Finite values [P], in which NaN counts as the worst."""
    values = fitness.double().cpu().numpy()
    finite = values[np.isfinite(values)]
    if len(finite) == len(values):
        return values
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    below = np.nextafter(low, -np.inf)
    return np.nan_to_num(values, nan=below, neginf=below, posinf=np.nextafter(high, np.inf))
