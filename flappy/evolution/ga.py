"""The genetic algorithm: select, cross, mutate.

With truncation selection, elites and Gaussian mutation, it is the GA of Such et al. (2017), "Deep
Neuroevolution: Genetic Algorithms Are a Competitive Alternative for Training Deep Neural Networks
for Reinforcement Learning". Each recipe in conf/algo/ is a choice of the three operators:

    algo=        selection.py             crossover.py    mutation.py    after
    ga           truncation, top 5%       none            Gaussian       ours
    truncation   truncation, top 25%      none            Gaussian       a Julia terminal game
    winners      truncation, top 40%      swap_biases     scale          ssusnic
    rank         exponential              coin_flips      Gaussian       neurosnake
    halving      truncation, top 50%      average         Gaussian       Dewep
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Generator, Tensor

from flappy.errors import BadInput
from flappy.evolution import own_functions, selection
from flappy.evolution.crossover import CROSSOVERS, Crossover
from flappy.evolution.mutation import MUTATIONS, Mutation
from flappy.evolution.sampling import random_genomes
from flappy.evolution.strategy import ALGORITHMS, Algorithm, Search, Strategy
from flappy.games import Outcome
from flappy.networks import Network
from flappy.parsing.checked import Share, by_kind

_MUTATION_TRIES = 50


@ALGORITHMS.register("genetic")
@dataclass(frozen=True)
class Genetic(Algorithm):
    """conf/algo/ga.yaml explains each value."""

    elite_share: Share
    newcomer_share: Share
    crossover: Crossover
    mutation: Annotated[Mutation, by_kind("algo.mutation", MUTATIONS)]
    redraw_below: float | None
    min_elites: Annotated[int, Field(ge=1, le=10_000_000)] = 1
    survivor_share: Share = 0.0
    parent_rank: Share | None = None

    def __post_init__(self) -> None:
        for kept in ("elite_share", "survivor_share"):
            if getattr(self, kept) + self.newcomer_share > 1:
                raise BadInput(f"algo.{kept} and algo.newcomer_share add up to more than 1")

    def check(self, population_size: int, network: Network) -> None:
        super().check(population_size, network)
        if self.crossover.style == "biases" and not network.bias_genes:
            raise BadInput(
                f"algo.crossover.style=biases needs biases, and {network.model.name} has none"
            )

    def unused_keys(self) -> dict[str, str]:
        crosses = self.crossover.best_pair or self.crossover.elite_pair
        return {} if crosses else {"crossover.style": "best_pair and elite_pair are both 0"}

    def strategy(self, search: Search) -> Strategy:
        return GeneticAlgorithm(self, search)


class GeneticAlgorithm(Strategy):
    """The next population is: elites, unchanged; children and survivors, mutated; newcomers."""

    def __init__(self, settings: Genetic, search: Search) -> None:
        super().__init__(settings, search)
        size = search.population_size
        elites = max(settings.min_elites, int(settings.elite_share * size + 1e-9))
        self._elites = max(1, min(elites, size - 1))
        self._top = max(self._elites, int(settings.survivor_share * size + 1e-9))  # all who stay
        self._newcomers = min(int(settings.newcomer_share * size), size - self._top)
        self._redrawing = settings.redraw_below is not None and search.start is None
        self.birth_sizes = torch.zeros(size, device=search.device)  # each one's mutation
        self.population = self._first_population(search.generator(0))

    def ask(self) -> Tensor:
        return self.population

    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        generator, order = self.search.generator(self.generation + 1), selection.ranking(fitness)
        # The sizes that made the elites show which sizes are paying off.
        self.mutation_size = float(self.birth_sizes[order[: self._elites]].cpu().numpy().mean())
        threshold = self.settings.redraw_below or 0
        self._redrawing = self._redrawing and not fitness[order[0]] >= threshold
        if self._redrawing:
            self.population = self._first_population(generator)
        else:
            self.population = self._breed(fitness, order, generator)

    def _breed(self, fitness: Tensor, order: Tensor, generator: Generator) -> Tensor:
        """Make the next population [P, D] from this one, whose rows `order` lists best first."""
        network, old = self.search.network, self.population
        elites, survivors = order[: self._elites], order[self._elites : self._top]
        bred, new = len(old) - self._newcomers, torch.empty_like(old)

        # Select. A child begins as a copy of its parent.
        parents, mates = self._select(fitness, order, bred - self._top, generator)
        torch.index_select(old, 0, torch.cat([elites, parents, survivors]), out=new[:bred])
        new[bred:] = random_genomes(network, self._newcomers, generator)
        offspring = new[len(elites) : bred]  # a view, so that changing it changes `new`

        # Cross the children that have a second parent.
        if len(mates):
            offspring[: len(mates)] = self._cross(offspring[: len(mates)], old[mates], generator)

        # Mutate.
        sizes = self._mutate(offspring, generator)

        self.birth_sizes = torch.cat(
            [self.birth_sizes[elites], sizes, sizes.new_zeros(self._newcomers)]
        )
        return new

    def _select(
        self, fitness: Tensor, order: Tensor, children: int, generator: Generator
    ) -> tuple[Tensor, Tensor]:
        """Draw the row of a parent for each child, and of a second parent for the first few."""

        crossover, share, size = self.settings.crossover, self.settings.parent_rank, len(order)

        def draw(count: int) -> Tensor:
            if theirs := self.search.operators.get("selection"):
                return own_functions.selection(theirs, fitness, count, generator)
            if share is None:
                return order[selection.truncation(self._top, count, generator)]
            return order[selection.exponential(share * size, size, count, generator)]

        parents = draw(children)
        mates = draw(round((crossover.best_pair + crossover.elite_pair) * children))
        of_the_best_two = round(crossover.best_pair * children)
        parents[:of_the_best_two], mates[:of_the_best_two] = order[0], order[min(1, self._top - 1)]
        return parents, mates

    def _cross(self, a: Tensor, b: Tensor, generator: Generator) -> Tensor:
        if theirs := self.search.operators.get("crossover"):
            return own_functions.children(theirs, generator, a, b)
        return CROSSOVERS[self.settings.crossover.style](a, b, self.search.network, generator)

    def _mutate(self, children: Tensor, generator: Generator) -> Tensor:
        """Change children [N, D] in place, and return the size [N] of each one's change."""

        if not (theirs := self.search.operators.get("mutation")):
            return self.settings.mutation.mutate(children, self.search, generator)
        mutants = own_functions.children(theirs, generator, children)
        sizes = (mutants - children).square_().mean(1).sqrt().nan_to_num()
        children.copy_(mutants)
        return sizes

    def _first_population(self, generator: Generator) -> Tensor:
        """Draw random genomes; or in a warm start, one exact copy and its mutated clones."""
        search = self.search
        if search.start is None:
            return random_genomes(search.network, search.population_size, generator)
        genomes = search.start.to(search.device).repeat(search.population_size, 1)
        for _ in range(_MUTATION_TRIES):  # since a mutation may change nothing
            if not len(copies := (genomes == genomes[0]).all(1).nonzero()[1:, 0]):
                break
            clones = genomes[copies]
            self.birth_sizes[copies] = self._mutate(clones, generator)
            genomes[copies] = clones
        return genomes

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"redrawing": self._redrawing}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._redrawing = state.get("redrawing") is True
