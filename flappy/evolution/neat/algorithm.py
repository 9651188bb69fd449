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
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from flappy.errors import BadInput
from flappy.evolution.neat.crossover import cross
from flappy.evolution.neat.mutation import Growth, Mutation, renumbered
from flappy.evolution.neat.species import Members, Speciation, Species
from flappy.evolution.sampling import random_genomes
from flappy.evolution.strategy import ALGORITHMS, Algorithm, Search, Strategy, stored_like
from flappy.games import Outcome
from flappy.networks import Network
from flappy.networks.graph.genes import MOST_INNOVATIONS, Graphs
from flappy.networks.graph.graph import GraphNetwork
from flappy.parsing.checked import Share, parse
from flappy.system import seeds

_MOST_NEW_LINKS = 4  # of one child


@ALGORITHMS.register("neat")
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
    elites: Annotated[int, Field(ge=0, le=10_000_000)] = 1

    def check(self, population_size: int, network: Network) -> None:
        if not network.grows:
            advice = "; model.recurrent=true gives them memory" if network.memory else ""
            raise BadInput(
                f"algo={self.name} grows its own networks, model=graph, and can't take "
                f"model={network.model.name}{advice}"
            )
        if self.mutation.activation_rate and len(network.model.node_activations.names) == 1:
            raise BadInput("algo.mutation.activation_rate needs model.activations to choose from")
        if _MOST_NEW_LINKS * population_size > MOST_INNOVATIONS // 2:
            raise BadInput(f"algo={self.name} takes a population_size of at most 2,097,152")

    def without_stalls(self) -> Self:
        return replace(super().without_stalls(), species=replace(self.species, stagnation=10**9))

    def unused_keys(self) -> dict[str, str]:
        crossing = () if self.crossover_rate else ("interspecies_rate", "stay_disabled")
        return dict.fromkeys(crossing, "crossover_rate is 0")

    def strategy(self, search: Search) -> Strategy:
        return NeatStrategy(self, search)


class NeatStrategy(Strategy):
    def __init__(self, settings: Neat, search: Search) -> None:
        super().__init__(settings, search)
        self._network = cast(GraphNetwork, search.network)
        self._layout = self._network.layout
        self.mutation_size = (settings.mutation.sigma_min * settings.mutation.sigma_max) ** 0.5
        self._graphs = self._first_population()
        self._species = Species.before_the_first(settings.species, self._layout)
        # The last number given out.
        self._innovations = max(int(self._graphs.innovation.max()), self._layout.first_links)

    def _random(self, generation: int) -> np.random.Generator:
        return np.random.default_rng(seeds.derive(self.search.seed, "breeding", generation))

    def _first_population(self) -> Graphs:
        """Minimal graphs; or in a warm start, one exact copy and clones with other weights."""
        search, size = self.search, self.search.population_size
        if search.start is None:
            graphs = self._network.graphs(random_genomes(self._network, size, search.generator(0)))
            self.settings.mutation.clip(graphs)
            return graphs
        graphs = self._network.graphs(search.start.repeat(size, 1))
        self.settings.mutation.change_weights(
            self._layout.view(graphs.genomes[1:]), self._random(0)
        )
        return graphs

    def ask(self) -> Tensor:
        return torch.from_numpy(self._graphs.genomes).to(self.search.device)

    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        old, random, values = self._graphs, self._random(self.generation + 1), _comparable(fitness)
        species, members = self._speciate(values)
        # Shared fitness decides how many children each species has.
        shared = np.bincount(members.labels, values - values.min()) / members.sizes
        children = species.allot(shared, len(values))
        elites, fitter, weaker = self._select(values, species, members, children, random)
        self._graphs, growth = self._breed(elites, fitter, weaker, random)

        self._report(old, len(children), growth)
        representatives = old.genomes[members.at_rank(random.integers(members.sizes))]
        self._species = species.surviving(representatives, children > 0)
        self._innovations = growth.innovations
        if self._innovations + _MOST_NEW_LINKS * len(values) > MOST_INNOVATIONS:
            self._innovations = renumbered(self._graphs, self._species.representatives)

    def _speciate(self, fitness: np.ndarray) -> tuple[Species, Members]:
        """Sort the population into species, and each species best first; of equals, the smaller."""
        labels, species = self._species.sort(self._graphs, self._innovations)
        order = np.lexsort((self._graphs.links, -fitness, labels))
        members = Members(labels, order, np.bincount(labels))
        means = np.bincount(labels, fitness) / members.sizes
        return species.with_fitness(fitness[members.at_rank(0)], means), members

    def _select(
        self,
        fitness: np.ndarray,
        species: Species,
        members: Members,
        children: np.ndarray,
        random: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of the elites, and of each other child's fitter and weaker parent."""
        settings, links = self.settings, self._graphs.links
        kept = np.where(members.sizes >= settings.elite_from, settings.elites, 0)
        kept = np.minimum(np.maximum(kept, species.ranks == 0), np.minimum(members.sizes, children))
        ranks = np.arange(len(fitness)) - np.repeat(
            np.cumsum(members.sizes) - members.sizes, members.sizes
        )
        elites = members.order[ranks < np.repeat(kept, members.sizes)]

        home = np.repeat(np.arange(len(children)), children - kept)
        abroad = random.random(len(home)) < settings.interspecies_rate
        mates_home = np.where(abroad, random.permutation(home), home)
        breeders = np.ceil(settings.survivor_share * members.sizes - 1e-9).astype(int).clip(min=1)
        parents = members.at_rank(random.integers(breeders[home]), home)
        mates = members.at_rank(random.integers(breeders[mates_home]), mates_home)
        mates = np.where(random.random(len(home)) < settings.crossover_rate, mates, parents)

        wins_the_tie = (fitness[mates] == fitness[parents]) & (links[mates] < links[parents])
        swap = (fitness[mates] > fitness[parents]) | wins_the_tie
        return elites, np.where(swap, mates, parents), np.where(swap, parents, mates)

    def _breed(
        self,
        elites: np.ndarray,
        fitter: np.ndarray,
        weaker: np.ndarray,
        random: np.random.Generator,
    ) -> tuple[Graphs, Growth]:
        """The next population: the elites, and then the children, crossed and mutated."""
        old, mutation = self._graphs, self.settings.mutation
        new = self._layout.view(old.genomes[np.concatenate([elites, fitter])])
        offspring = self._layout.view(new.genomes[len(elites) :])
        cross(offspring, old, fitter, weaker, self.settings.stay_disabled, random)
        mutation.change_weights(offspring, random)
        mutation.change_switches(offspring, self._layout, random)
        growth = Growth(self._network, mutation, self._innovations, random)
        growth.add_links(offspring)
        growth.add_nodes(offspring)
        growth.delete_nodes(offspring)
        growth.delete_links(offspring)
        return new, growth

    def _report(self, played: Graphs, species: int, growth: Growth) -> None:
        self.measures = {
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

    def state_dict(self) -> dict[str, Any]:
        population = torch.from_numpy(self._graphs.genomes)
        return {"population": population, "innovations": self._innovations} | self._species.state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        stored = stored_like(state, "population", torch.from_numpy(self._graphs.genomes))
        self._graphs = self._network.graphs(stored)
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
