"""*Emitters*: several CMA-ES searches at once, each of which begins again at an elite when it ends.

From Fontaine et al. (2020), "Covariance Matrix Adaptation for the Rapid Illumination of Behavior
Space". What they climb is a fitness that changes as the archive fills: see cma_mae.py and
novelty.py.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from flappy.errors import BadInput
from flappy.evolution import cma
from flappy.evolution.sampling import normal
from flappy.evolution.strategy import (
    ALGORITHMS,
    SIGMA_RANGE,
    Algorithm,
    Search,
    StepSize,
    Strategy,
)
from flappy.games import Outcome
from flappy.networks import Network
from flappy.system.torch_state import standard_torch

_SEPARABLE_ABOVE = 200  # parameters; a whole covariance would then cost more than most games
_FLAT = 1e-12  # a search whose fitness varies less than this has nowhere to go


@ALGORITHMS.register("emitters")
@dataclass(frozen=True)
class Emitters(Algorithm):
    sigma: StepSize
    batch: Annotated[int, Field(ge=4, le=10_000_000)]
    separable: bool | None

    fewest_individuals = 4
    breeds_from_the_archive = True

    def check(self, population_size: int, network: Network) -> None:
        super().check(population_size, network)
        if self.separable is False and network.size > cma.MAX_PARAMETERS:
            raise BadInput(f"algo.separable=false takes at most {cma.MAX_PARAMETERS:,} parameters")

    def is_separable(self, size: int) -> bool:
        return size > _SEPARABLE_ABOVE if self.separable is None else self.separable

    def kept_bytes(self, population_size: int, size: int) -> int:
        searches = max(1, population_size // self.batch)
        return (
            8
            * 6
            * (population_size * size + (0 if self.is_separable(size) else searches * size**2))
        )

    def strategy(self, search: Search) -> Strategy:
        return EmitterStrategy(self, search)


class EmitterStrategy(Strategy):
    def __init__(self, settings: Emitters, search: Search) -> None:
        super().__init__(settings, search)
        self._count = max(1, search.population_size // settings.batch)
        self._samples = search.population_size // self._count  # for each
        self._searches = self._begun(search.first_mean().expand(self._count, -1))

    def _begun(self, means: Tensor) -> cma.Gaussian:
        return cma.Gaussian(
            means, self.settings.sigma, self._samples, self.settings.is_separable(self.search.size)
        )

    @standard_torch(threads=1)
    def ask(self) -> Tensor:
        """The searches' samples, and in any rows that are left, some of their means."""
        search = self.search
        draws = normal(search.generator(self.generation), self._count, self._samples, search.size)
        samples, spare = (
            self._searches.sample(draws).flatten(0, 1),
            search.population_size % self._count,
        )
        return torch.cat([samples, self._searches.mean[:spare]]).to(search.device, torch.float32)

    @standard_torch(threads=1)
    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        searches = self._searches
        values = fitness[: self._count * self._samples].cpu().view(self._count, -1)
        searches.learn(values)
        self.mutation_size = float(searches.step_size.mean())
        ended = (values.amax(1) - values.amin(1) < _FLAT) | (searches.sigma <= SIGMA_RANGE[0])
        if ended.any() and self.search.archive:
            elites = self.search.elites(self._count, self.search.generator(-2 - self.generation))
            searches.replace(ended, self._begun(elites))

    def state_dict(self) -> dict[str, Any]:
        return self._searches.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._searches.load_state_dict(state)
