"""CMA-MAE: several CMA-ES searches, each climbing toward whatever would improve the archive most.

From Fontaine and Nikolaidis (2023), "Covariance Matrix Adaptation MAP-Annealing". Each cell has a
threshold T, which begins at the archive's floor. For a player of fitness f in that cell:

    (1)  its search ranks it by f − T
    (2)  T ← T + (1 − (1 − α)ᵏ)·(F − T)         if k players beat T, with a mean fitness of F

So a search stays where fitness is high, until the thresholds there have caught up and drive it on.
One that has nowhere to go begins again at an elite.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from flappy.errors import BadInput
from flappy.evolution import cma
from flappy.evolution.ledger import Ledger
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
from flappy.parsing.checked import Share
from flappy.system.torch_state import standard_torch

_SEPARABLE_ABOVE = 200  # parameters; a whole covariance would then cost more than most games
_FLAT = 1e-12  # a search whose fitness varies less than this has nowhere to go


@ALGORITHMS.register("cma_mae")
@dataclass(frozen=True)
class CmaMae(Algorithm):
    sigma: StepSize
    batch: Annotated[int, Field(ge=4, le=10_000_000)]
    separable: bool | None
    learning_rate: Share  # α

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
        return CmaMaeStrategy(self, search)


class CmaMaeStrategy(Strategy):
    def __init__(self, settings: CmaMae, search: Search) -> None:
        super().__init__(settings, search)
        self._count = max(1, search.population_size // settings.batch)
        self._samples = search.population_size // self._count  # for each
        self._searches = self._begun(search.first_mean().expand(self._count, -1))
        assert search.archive is not None
        self._archive = search.archive
        self._thresholds = Ledger(
            self._archive.cells.count, value=self._archive.ranges.new_empty(0)
        )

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
        archive, searches = self._archive, self._searches
        cells = archive.cell_of(archive.settings.measured(outcome))
        gains = fitness - self._thresholds.get("value", cells, empty=archive.floor)  # (1)
        by_search = gains[: self._count * self._samples].cpu().view(self._count, -1)
        searches.learn(by_search)
        self.mutation_size = float(searches.step_size.mean())
        if not archive.is_settling:  # or else its cells may still move
            self._raise_thresholds(cells, gains)
        ended = (by_search.amax(1) - by_search.amin(1) < _FLAT) | (searches.sigma <= SIGMA_RANGE[0])
        if ended.any() and archive:
            elites = self.search.elites(self._count, self.search.generator(-2 - self.generation))
            searches.replace(ended, self._begun(elites))

    def _raise_thresholds(self, cells: Tensor, gains: Tensor) -> None:
        above = (gains > 0) & gains.isfinite()
        beaten, which, counts = cells[above].unique(return_inverse=True, return_counts=True)
        totals = gains.new_zeros(len(beaten)).index_put_((which,), gains[above], accumulate=True)
        rise = (1 - (1 - self.settings.learning_rate) ** counts.double()) * totals / counts
        before = self._thresholds.get("value", beaten, empty=self._archive.floor)
        self._thresholds.put(beaten, value=before + rise)  # (2)

    def state_dict(self) -> dict[str, Any]:
        return self._searches.state_dict() | {"thresholds": self._thresholds.promise()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._searches.load_state_dict(state)
        self._thresholds.load(state.get("thresholds"))
