"""The genetic algorithm: keep the elites, and fill up with their mutated children."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Generator, Tensor

from flappy.errors import BadInput
from flappy.evolution.base import Algorithm, Noise, Search, Strategy, ranking
from flappy.evolution.operators import MUTATIONS, Crossover, Mutation, newborn, pick
from flappy.settings import ByKind, Share

_MUTATION_TRIES = 50  # a mutation may change nothing, and a warm start wants one exact copy


@dataclass(frozen=True)
class Genetic(Algorithm):
    elite_share: Share
    newcomer_share: Share
    crossover: Crossover
    mutation: Annotated[Mutation, ByKind(MUTATIONS)]
    redraw_below: float | None  # draw the population anew until some fitness has reached this

    def __post_init__(self) -> None:
        if self.elite_share + self.newcomer_share > 1:
            raise BadInput("algo.elite_share and algo.newcomer_share add up to more than 1")

    def strategy(self, search: Search) -> Strategy:
        return GeneticStrategy(self, search)


class GeneticStrategy:
    def __init__(self, settings: Genetic, search: Search) -> None:
        self._settings, self._search, self._noise = settings, search, Noise(search)
        size = search.population_size
        self._elites = max(1, min(int(settings.elite_share * size + 1e-9), size - 1))
        self._newcomers = min(int(settings.newcomer_share * size), size - self._elites)
        self._generation = 0
        self._redrawing = settings.redraw_below is not None and search.start is None
        self.mutation_size = 0.0

        generator = search.generator(0)
        self._birth_sizes = torch.zeros(size, device=search.device)  # each one's mutation
        if search.start is None:
            self._genomes = self._newborn(size, generator)
        else:
            self._genomes = search.start.to(search.device).repeat(size, 1)
            for _ in range(_MUTATION_TRIES):
                copies = (self._genomes == self._genomes[0]).all(1).nonzero()[1:, 0]
                clones = self._genomes[copies]
                self._birth_sizes[copies] = self._mutate(clones, generator)
                self._genomes[copies] = clones
                if len(copies) == 0:
                    break

    def ask(self) -> Tensor:
        return self._genomes

    def tell(self, fitness: Tensor) -> None:
        self._generation += 1
        generator, size = self._search.generator(self._generation), len(fitness)
        elites = ranking(fitness)[: self._elites]
        # The sizes that made the elites show which sizes are paying off.
        self.mutation_size = float(self._birth_sizes[elites].cpu().numpy().mean())

        threshold = self._settings.redraw_below
        if self._redrawing and threshold is not None and not fitness[elites[0]] >= threshold:
            self._genomes = self._newborn(size, generator)
            return
        self._redrawing = False

        bred = size - self._newcomers
        parents, mates = self._choose_parents(elites, bred - len(elites), generator)
        genomes = torch.empty_like(self._genomes)
        torch.index_select(self._genomes, 0, torch.cat([elites, parents]), out=genomes[:bred])
        genomes[bred:] = self._newborn(self._newcomers, generator)
        children = genomes[len(elites) : bred]
        if len(mates):
            children[: len(mates)] = self._settings.crossover.cross(
                self._search.network, children[: len(mates)], self._genomes[mates], generator
            )
        sizes = [self._birth_sizes[elites], self._mutate(children, generator)]
        self._birth_sizes = torch.nn.functional.pad(torch.cat(sizes), (0, self._newcomers))
        self._genomes = genomes

    def _choose_parents(
        self, elites: Tensor, children: int, generator: Generator
    ) -> tuple[Tensor, Tensor]:
        """A parent for each child, and a mate for the first few."""
        crossover = self._settings.crossover
        of_best = round(crossover.best_pair * children)
        crossed = round((crossover.best_pair + crossover.elite_pair) * children)
        parents, mates = (
            pick(len(elites), children, generator),
            pick(len(elites), crossed, generator),
        )
        parents[:of_best], mates[:of_best] = 0, min(1, len(elites) - 1)
        return elites[parents], elites[mates]

    def _newborn(self, count: int, generator: Generator) -> Tensor:
        return newborn(self._search.network, count, self._noise, generator)

    def _mutate(self, children: Tensor, generator: Generator) -> Tensor:
        return self._settings.mutation.mutate(children, self._noise, generator)

    def state_dict(self) -> dict[str, Any]:
        return {
            "population": self._genomes,
            "birth_sizes": self._birth_sizes,
            "redrawing": self._redrawing,
        }

    def load_state_dict(self, state: Mapping[str, Any], generation: int) -> None:
        self._genomes = self._search.stored(state, "population", *self._genomes.shape)
        self._birth_sizes = self._search.stored(state, "birth_sizes", len(self._genomes))
        self._redrawing, self._generation = state.get("redrawing") is True, generation
