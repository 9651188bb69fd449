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
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from flappy.evolution.sampling import normal, sum_rows
from flappy.evolution.selection import by_rank
from flappy.evolution.strategy import SIGMA_RANGE, Algorithm, Search, StepSize, Strategy


@dataclass(frozen=True)
class Snes(Algorithm):
    sigma: StepSize
    mean_rate: Annotated[float, Field(ge=1e-6, le=100)]  # η_μ
    sigma_rate: Annotated[float, Field(ge=0, le=100)]  # a multiple of η_σ

    def strategy(self, search: Search) -> Strategy:
        return SnesStrategy(self, search)


class SnesStrategy(Strategy):
    favourite = 0  # the mean, which has none of its samples' noise

    def __init__(self, settings: Snes, search: Search) -> None:
        self._settings, self._search = settings, search
        self._generation = 0
        self._mean = search.first_mean()
        self._sigma = torch.full_like(self._mean, settings.sigma)

        size = search.population_size
        gains = (math.log(size / 2 + 1) - torch.arange(1, size + 1).double().log()).clamp(min=0)
        utilities = gains / gains.numpy().sum() - 1 / size  # (2)
        self._utilities = utilities.float().to(search.device)  # by rank

    @property
    def mutation_size(self) -> float:
        return float(self._sigma.cpu().numpy().mean())

    def ask(self) -> Tensor:
        size, mean = self._search.population_size, self._mean
        half = normal(self._search.generator(self._generation), size // 2, len(mean))
        self._samples = torch.cat([torch.zeros_like(mean)[None], half, -half])[:size]
        return (self._samples * self._sigma).add_(mean)  # (1)

    def tell(self, fitness: Tensor) -> None:
        weighted = self._samples * by_rank(fitness, self._utilities)[:, None]
        sigma_gradient = sum_rows(self._samples * weighted)  # the −1 drops out, as Σu is 0
        mean_gradient = sum_rows(weighted)

        size = len(self._mean)
        sigma_rate = self._settings.sigma_rate * (3 + math.log(size)) / (5 * math.sqrt(size))
        self._mean = self._mean + self._settings.mean_rate * self._sigma * mean_gradient  # (3)
        self._sigma = self._sigma * (sigma_rate / 2 * sigma_gradient).exp()  # (4)
        self._sigma.clamp_(*SIGMA_RANGE)
        self._generation += 1

    def state_dict(self) -> dict[str, Any]:
        return {"mean": self._mean, "sigma": self._sigma}

    def load_state_dict(self, state: Mapping[str, Any], generation: int) -> None:
        self._mean = self._search.stored(state, "mean", len(self._mean))
        self._sigma = self._search.stored(state, "sigma", len(self._mean))
        self._generation = generation
