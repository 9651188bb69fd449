"""CMA-ES: a Gaussian whose covariance learns which parameters should change together.

From Hansen (2016), "The CMA Evolution Strategy: A Tutorial", with its default rates. With the mean
m, the step size σ, the covariance C = A·Aᵀ, and a weight w_k for each rank:

    (1)  genome_k = m + σ·y_k                           y_k = A·z_k,  z_k ~ N(0, I)
    (2)  m ← m + σ·Σ w_k·y_k                            over the better half, whose w sum to 1
    (3)  p_σ and p_c are fading sums of Σ w_k·z_k and of Σ w_k·y_k
    (4)  C ← (1 − c_1 − c_μ·Σw)·C + c_1·p_c·p_cᵀ + c_μ·Σ w_k·y_k·y_kᵀ       the worse half's w < 0
    (5)  σ grows if p_σ is longer than a random walk's would be, and shrinks if it is shorter

Unlike the paper, A is C's Cholesky factor, which costs a tenth of its square root. And row 0 is no
sample, but m averaged over about the last tenth of the generations, since each generation's courses
pull m their own way. `decay` shrinks m, or a choice whose weights had drifted far past σ would
never be tried again. CMA-ES libraries save their state only as a pickle, which could run code.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from flappy.errors import BadInput
from flappy.evolution.sampling import normal
from flappy.evolution.selection import ranking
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
from flappy.networks import Network
from flappy.parsing.checked import Share
from flappy.system.torch_state import standard_torch

MAX_PARAMETERS = 4096  # C has the square of this many numbers
_JITTER = 1e-12  # of C's largest entry, added to its diagonal against rounding


@ALGORITHMS.register("cma")
@dataclass(frozen=True)
class Cma(Algorithm):
    sigma: StepSize
    decay: Share = 0.0

    fewest_individuals = 5

    def check(self, population_size: int, network: Network) -> None:
        super().check(population_size, network)
        if network.size > MAX_PARAMETERS:
            raise BadInput(
                f"algo={self.name} takes at most {MAX_PARAMETERS:,} parameters, and this model "
                f"has {network.size:,}; try algo=pgpe_fine"
            )

    def strategy(self, search: Search) -> Strategy:
        return CmaStrategy(self, search)


class Rates:
    """The tutorial's table 1, for `n` parameters and so many samples."""

    def __init__(self, n: int, samples: int) -> None:
        raw = math.log((samples + 1) / 2) - torch.arange(1, samples + 1).double().log()
        better, worse = raw[: samples // 2], raw[samples // 2 :]
        self.mu, worse_mu = (float(w.sum() ** 2 / w.square().sum()) for w in (better, worse))
        self.c_sigma = (self.mu + 2) / (n + self.mu + 5)
        self.damping = 1 + self.c_sigma + 2 * max(0, math.sqrt((self.mu - 1) / (n + 1)) - 1)
        self.c_c = (4 + self.mu / n) / (n + 4 + 2 * self.mu / n)
        self.c_1 = 2 / ((n + 1.3) ** 2 + self.mu)
        self.c_mu = min(1 - self.c_1, 2 * (self.mu - 1.75 + 1 / self.mu) / ((n + 2) ** 2 + self.mu))
        # The last of these limits keeps C positive definite.
        limits = (self.c_1 / self.c_mu, 2 * worse_mu / (self.mu + 2))
        negative = min(1 + min(limits), (1 - self.c_1 - self.c_mu) / (n * self.c_mu))
        self.weights = torch.cat([better / better.sum(), negative * worse / -worse.sum()])
        self.random_length = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))  # of N(0, I)


class CmaStrategy(GaussianStrategy):
    """It computes in float64 on one CPU thread, so that the thread count changes no sum."""

    def __init__(self, settings: Cma, search: Search) -> None:
        super().__init__(settings, search)
        n = search.size
        with standard_torch(threads=1):
            self._rates = Rates(n, search.population_size - 1)
        self.mean = self.average = search.first_mean().cpu().double()
        self.sigma = torch.tensor(settings.sigma, dtype=torch.float64)
        self.covariance = torch.eye(n, dtype=torch.float64)
        self.sigma_path = self.covariance_path = torch.zeros_like(self.mean)

    @standard_torch(threads=1)
    def ask(self) -> Tensor:
        search, c = self.search, self.covariance
        draws = normal(search.generator(self.generation), search.population_size - 1, len(c))
        factor = torch.linalg.cholesky(c + (_JITTER * c.max()).expand(len(c)).diag())
        self._z = draws.cpu().double()
        self._y = self._z @ factor.T
        genomes = torch.cat([self.average[None], self.mean + self.sigma * self._y])  # (1)
        return genomes.to(search.device, torch.float32)

    @standard_torch(threads=1)
    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        rates, n, order = self._rates, len(self.mean), ranking(fitness[1:].cpu())
        z, y, better = self._z[order], self._y[order], rates.weights.clamp(min=0)
        self.mean = (1 - self.settings.decay) * (self.mean + self.sigma * (better @ y))  # (2)
        number = self.generation + 1
        self.average = self.average.lerp(self.mean, 10 / (9 + number))

        def faded(path: Tensor, rate: float, step: Tensor) -> Tensor:
            return (1 - rate) * path + math.sqrt(rate * (2 - rate) * rates.mu) * step

        self.sigma_path = faded(self.sigma_path, rates.c_sigma, better @ z)  # (3)
        length = float(self.sigma_path.norm()) / rates.random_length
        grown = math.sqrt(1 - (1 - rates.c_sigma) ** (2 * number))
        steady = length / grown < 1.4 + 2 / (n + 1)  # if not, σ is about to grow, and C waits
        path = self.covariance_path = faded(self.covariance_path, rates.c_c, steady * better @ y)

        weights = torch.where(rates.weights < 0, rates.weights * n / z.square().sum(1), better)
        kept = 1 - rates.c_1 - rates.c_mu * float(rates.weights.sum())
        if not steady:
            kept += rates.c_1 * rates.c_c * (2 - rates.c_c)
        learnt = rates.c_1 * path.outer(path) + rates.c_mu * (y.T * weights) @ y
        self.covariance = kept * self.covariance + learnt  # (4)
        growth = math.exp(min(1, rates.c_sigma / rates.damping * (length - 1)))  # (5)
        # σ takes over C's scale, so that SIGMA_RANGE bounds the steps however long the run.
        scale = self.covariance.diagonal().max().sqrt()
        self.covariance, self.covariance_path = self.covariance / scale**2, path / scale
        self.sigma = (self.sigma * growth * scale).clamp(*SIGMA_RANGE)
        spread = self.covariance.diagonal().sqrt().numpy().mean()
        self.mutation_size = float(self.sigma) * float(spread)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        try:
            self.ask()
        except torch.linalg.LinAlgError:
            raise BadInput("its covariance is damaged") from None
