"""Separable natural evolution strategies (SNES): a Gaussian with a step size for each parameter.

From Wierstra et al. (2014), "Natural Evolution Strategies", JMLR 15. With the mean μ and the step
sizes σ, both [D], and every product taken element by element:

    (1)  genome_k = μ + σ·s_k                   s_k ~ N(0, I)
    (2)  u_k = g_k / Σg − 1/P                   g_k = max(0, ln(P/2 + 1) − ln rank_k), from rank 1
    (3)  μ ← μ + η_μ·σ·Σ u_k·s_k
    (4)  σ ← σ·exp(η_σ/2 · Σ u_k·(s_k² − 1))    η_σ = (3 + ln D) / (5√D)

Unlike the paper, s_0 is 0 so that μ itself plays, the other samples come in pairs s and −s, and
genomes of equal fitness share their utilities u.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from flappy.evolution.sampling import normal
from flappy.evolution.selection import by_rank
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
from flappy.system.torch_state import sum_rows


@ALGORITHMS.register("snes")
@dataclass(frozen=True)
class Snes(Algorithm):
    sigma: StepSize
    mean_rate: Annotated[float, Field(ge=1e-6, le=100)]  # η_μ
    sigma_rate: Annotated[float, Field(ge=0, le=100)]  # a multiple of η_σ

    def strategy(self, search: Search) -> Strategy:
        return SnesStrategy(self, search)


class SnesStrategy(GaussianStrategy):
    def __init__(self, settings: Snes, search: Search) -> None:
        super().__init__(settings, search)
        self.mean = search.first_mean()
        self.sigma = torch.full_like(self.mean, settings.sigma)

        size = search.population_size
        gains = (math.log(size / 2 + 1) - torch.arange(1, size + 1).double().log()).clamp(min=0)
        utilities = gains / gains.numpy().sum() - 1 / size  # (2)
        self._utilities = utilities.float().to(search.device)  # by rank

    def ask(self) -> Tensor:
        size, mean = self.search.population_size, self.mean
        half = normal(self.search.generator(self.generation), size // 2, len(mean))
        self._samples = torch.cat([torch.zeros_like(mean)[None], half, -half])[:size]
        return (self._samples * self.sigma).add_(mean)  # (1)

    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        weighted = self._samples * by_rank(fitness, self._utilities)[:, None]
        sigma_gradient = sum_rows(self._samples * weighted)  # the −1 drops out, as Σu is 0
        mean_gradient = sum_rows(weighted)

        size = len(self.mean)
        sigma_rate = self.settings.sigma_rate * (3 + math.log(size)) / (5 * math.sqrt(size))
        self.mean = self.mean + self.settings.mean_rate * self.sigma * mean_gradient  # (3)
        self.sigma = self.sigma * (sigma_rate / 2 * sigma_gradient).exp()  # (4)
        self.sigma.clamp_(*SIGMA_RANGE)
        self.mutation_size = float(self.sigma.cpu().numpy().mean())
