"""The genetic algorithm: keep the elites, and fill up with their mutated children."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Generator, Tensor

from flappy.evolution.base import Algorithm, Noise, Search, Strategy, ranking
from flappy.evolution.operators import MUTATIONS, Crossover, Mutation, pick
from flappy.settings import ByKind, Share


@dataclass(frozen=True)
class Genetic(Algorithm):
    elite_share: Share
    crossover: Crossover
    mutation: Annotated[Mutation, ByKind(MUTATIONS)]
    redraw_below: float | None  # draw the population anew until some fitness has reached this

    def strategy(self, search: Search) -> Strategy:
        return GeneticStrategy(self, search)


class GeneticStrategy:
    def __init__(self, settings: Genetic, search: Search) -> None:
        self._settings, self._search, self._noise = settings, search, Noise(search)
        size = search.population_size
        self._elites = max(1, min(int(settings.elite_share * size + 1e-9), size - 1))
        self._generation = 0
        self._redrawing = settings.redraw_below is not None and search.start is None
        self.mutation_size = 0.0

        generator = search.generator(0)
        self._birth_sizes = torch.zeros(size, device=search.device)  # each one's mutation
        if search.start is None:
            self._genomes = search.network.random_genomes(size, generator)
        else:
            self._genomes = search.start.to(search.device).repeat(size, 1)
            self._birth_sizes[1:] = self._mutate(self._genomes[1:], generator)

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
            self._genomes = self._search.network.random_genomes(size, generator)
            return
        self._redrawing = False

        parents, mates = self._choose_parents(elites, size - len(elites), generator)
        genomes = self._genomes.index_select(0, torch.cat([elites, parents]))
        children = genomes[len(elites) :]
        if len(mates):
            children[: len(mates)] = self._settings.crossover.cross(
                self._search.network, children[: len(mates)], self._genomes[mates], generator
            )
        sizes = self._mutate(children, generator)
        self._genomes, self._birth_sizes = genomes, torch.cat([self._birth_sizes[elites], sizes])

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
