"""PGPE: estimate the slope of fitness from mirrored pairs of genomes, and climb it.

From Sehnke et al. (2010), "Parameter-exploring policy gradients". With the mean μ and the step
sizes σ, both [D], and a utility u for each genome's fitness:

    (1)  genome_k± = μ ± σ·s_k                          s_k ~ N(0, I), a *direction*
    (2)  g = mean of (u_k+ − u_k−)·s_k                  over the best `kept_share` of directions
    (3)  μ ← μ + the optimiser's step for the slope g
    (4)  σ ← σ·exp(η_σ · mean of (u_k+ + u_k−)/2·(s_k² − 1))

In (2), the usual PGPE has σ·s_k in place of s_k, so its slope is σ times this one. Adam's step
doesn't depend on a constant scale; for sgd, `mean_rate` here is σ times theirs.

Augmented random search (Mania et al., 2018) is this with `utility: standardised`, `optimiser: sgd`,
a fixed σ, and only some directions kept. μ itself plays as row 0, and as the last row of an even
population.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from flappy.evolution.optimisers import OPTIMISERS
from flappy.evolution.sampling import normal
from flappy.evolution.selection import by_rank, ranking
from flappy.evolution.strategy import (
    ALGORITHMS,
    SIGMA_RANGE,
    Algorithm,
    GaussianStrategy,
    Search,
    StepSize,
    Strategy,
)
from flappy.games import Outcome
from flappy.parsing.checked import one_of
from flappy.system.torch_state import sum_rows


@ALGORITHMS.register("pgpe")
@dataclass(frozen=True)
class Pgpe(Algorithm):
    """conf/algo/pgpe.yaml explains each value."""

    sigma: StepSize
    sigma_rate: Annotated[float, Field(ge=0, le=10)]
    optimiser: Annotated[str, one_of(OPTIMISERS)]
    mean_rate: StepSize
    half_life: Annotated[int, Field(ge=1, le=10**9)] | None
    utility: Literal["ranks", "standardised"]
    kept_share: Annotated[float, Field(gt=0, le=1)]

    fewest_individuals = 3

    def strategy(self, search: Search) -> Strategy:
        return PgpeStrategy(self, search)


class PgpeStrategy(GaussianStrategy):
    def __init__(self, settings: Pgpe, search: Search) -> None:
        super().__init__(settings, search)
        self._pairs = (search.population_size - 1) // 2
        self.mean = search.first_mean()
        self.sigma = torch.full_like(self.mean, settings.sigma)
        self.moments = self.mean.new_zeros(2, len(self.mean))  # what the optimiser remembers

    def ask(self) -> Tensor:
        search, mean = self.search, self.mean[None]
        self._directions = normal(search.generator(self.generation), self._pairs, mean.shape[1])
        steps = self._directions * self.sigma
        return torch.cat([mean, mean + steps, mean - steps, mean])[: search.population_size]  # (1)

    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        settings = self.settings
        pairs = _finite(fitness[1 : 1 + 2 * self._pairs]).view(2, -1)
        kept = ranking(pairs.amax(0))[: max(1, round(settings.kept_share * self._pairs))]
        plus, minus = self._utilities(pairs[:, kept].flatten()).float().view(2, -1, 1)
        directions = self._directions[kept]
        slope = sum_rows((plus - minus) * directions) / len(kept)  # (2)
        sigma_slope = sum_rows((plus + minus) / 2 * (directions.square() - 1)) / len(kept)

        number = self.generation + 1
        step, self.moments = OPTIMISERS[settings.optimiser](slope, self.moments, number)
        fading = 0.5 ** (number / settings.half_life) if settings.half_life else 1
        self.mean = self.mean + settings.mean_rate * fading * step  # (3)
        growth = (settings.sigma_rate * sigma_slope).exp()
        self.sigma = (self.sigma * growth).clamp_(*SIGMA_RANGE)  # (4)
        self.mutation_size = float(self.sigma.cpu().numpy().mean())

    def _utilities(self, fitness: Tensor) -> Tensor:
        """Fitness with a mean of 0, and a spread that doesn't depend on the game's units."""
        if self.settings.utility == "ranks":
            return by_rank(fitness, torch.linspace(0.5, -0.5, len(fitness)).to(fitness))
        values = fitness.cpu().numpy()
        return (fitness - float(values.mean())) / (float(values.std()) or 1)


def _finite(fitness: Tensor) -> Tensor:
    """NaN and −∞ count as the worst of the others, and +∞ as the best."""
    finite = fitness[fitness.isfinite()]
    worst, best = map(float, finite.aminmax()) if len(finite) else (0.0, 0.0)
    return fitness.double().nan_to_num(worst, best, worst)
