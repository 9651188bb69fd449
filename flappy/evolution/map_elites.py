"""MAP-Elites: each child comes from an elite of the archive, and may take the cell it lands in.

From Mouret and Clune (2015), "Illuminating search spaces by mapping elites", with the *iso+line*
mutation of Vassiliades and Mouret (2018), "Discovering the Elite Hypervolume by Leveraging
Interspecies Correlation". With two elites a and b, drawn at random:

    (1)  child = a + σ·z + σ_line·η·(b − a)         z ~ N(0, I),  η ~ N(0, 1)

Elites have much in common, so the line between two of them is a good direction to try. Unlike the
papers, each child draws its own σ, as in ga.py.
"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from torch import Tensor

from flappy.evolution.mutation import table_noise
from flappy.evolution.sampling import normal, random_genomes, uniform
from flappy.evolution.strategy import ALGORITHMS, Algorithm, Search, StepSize, Strategy
from flappy.games import Outcome


@ALGORITHMS.register("map_elites")
@dataclass(frozen=True)
class MapElites(Algorithm):
    sigma_min: StepSize
    sigma_max: StepSize
    sigma_line: Annotated[float, Field(ge=0, le=1000)]

    breeds_from_the_archive = True

    def __post_init__(self) -> None:
        if self.sigma_min > self.sigma_max:
            raise ValueError("sigma_min must be at most sigma_max")

    def strategy(self, search: Search) -> Strategy:
        return MapElitesStrategy(self, search)


class MapElitesStrategy(Strategy):
    """The archive is all that it knows, and the loop fills that."""

    def ask(self) -> Tensor:
        search, settings = self.search, self.settings
        count, generator = search.population_size, search.generator(self.generation)
        if search.archive:
            a, b = search.elites(2 * count, generator).chunk(2)
        elif search.start is None:
            return random_genomes(search.network, count, generator)
        else:
            a = b = search.first_mean().expand(count, -1)
        ratio = settings.sigma_max / settings.sigma_min
        sigma = settings.sigma_min * ratio ** uniform(generator, count, 1)
        along = settings.sigma_line * normal(generator, count, 1)
        children = table_noise(count, 1, search, generator).mul_(sigma)  # σ·z
        children.addcmul_(a, 1 - along).addcmul_(b, along)  # (1), in place
        if not search.archive:
            children[0] = a[0]  # a warm start plays as it is too
        return children

    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        self.mutation_size = (self.settings.sigma_min * self.settings.sigma_max) ** 0.5
