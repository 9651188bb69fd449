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

The *separable* form keeps only C's diagonal, so its cost grows with D and not with D³. It is from
Ros and Hansen (2008), "A Simple Modification in CMA-ES Achieving Linear Time and Space Complexity".
"""

import math
from collections.abc import Mapping
from contextlib import suppress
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
    Search,
    StepSize,
    Strategy,
    stored_like,
    widened,
)
from flappy.games import Outcome
from flappy.networks import Network
from flappy.parsing.checked import Share
from flappy.system.torch_state import standard_torch

MAX_PARAMETERS = 4096  # C has the square of this many numbers
_JITTER = 1e-12  # added to C's diagonal, whose largest entry is 1, against rounding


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

    def __init__(self, n: int, samples: int, separable: bool) -> None:
        raw = math.log((samples + 1) / 2) - torch.arange(1, samples + 1).double().log()
        better, worse = raw[: samples // 2], raw[samples // 2 :]
        self.mu, worse_mu = (float(w.sum() ** 2 / w.square().sum()) for w in (better, worse))
        self.c_sigma = (self.mu + 2) / (n + self.mu + 5)
        self.damping = 1 + self.c_sigma + 2 * max(0, math.sqrt((self.mu - 1) / (n + 1)) - 1)
        self.c_c = (4 + self.mu / n) / (n + 4 + 2 * self.mu / n)
        haste = (n + 2) / 3 if separable else 1  # it has fewer numbers to learn
        self.c_1 = haste * 2 / ((n + 1.3) ** 2 + self.mu)
        c_mu = haste * 2 * (self.mu - 1.75 + 1 / self.mu) / ((n + 2) ** 2 + self.mu)
        self.c_mu = min(1 - self.c_1, c_mu)
        # The last of these limits keeps C positive definite.
        limits = (self.c_1 / self.c_mu, 2 * worse_mu / (self.mu + 2))
        negative = min(1 + min(limits), (1 - self.c_1 - self.c_mu) / (n * self.c_mu))
        self.weights = torch.cat([better / better.sum(), negative * worse / -worse.sum()])
        self.random_length = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))  # of N(0, I)


class Gaussian:
    """One search, with a mean [D]; or K at once, with means [K, D].

    It computes in float64. Call it on one CPU thread, so that the thread count changes no sum.
    """

    _SAVED = ("mean", "sigma", "covariance", "sigma_path", "covariance_path", "age")

    def __init__(self, mean: Tensor, sigma: float, samples: int, separable: bool = False) -> None:
        self.mean, self._separable, n = mean.cpu().double(), separable, mean.shape[-1]
        self._rates = Rates(n, samples, separable)
        self.sigma = self.mean.new_full(mean.shape[:-1], sigma)
        self.age = torch.zeros_like(self.sigma)  # in generations
        ones = torch.ones_like(self.mean)
        self.covariance = ones if separable else ones.diag_embed()
        self.sigma_path = self.covariance_path = 0 * ones

    def sample(self, draws: Tensor) -> Tensor:
        """Genomes [..., samples, D], from as many draws of N(0, 1)."""
        self._z, c = draws.cpu().double(), self.covariance
        if self._separable:
            self._y = self._z * c.sqrt()[..., None, :]
        else:
            self._y = self._z @ torch.linalg.cholesky(c + _JITTER * torch.eye(c.shape[-1])).mT
        return self.mean[..., None, :] + self.sigma[..., None, None] * self._y  # (1)

    def learn(self, fitness: Tensor) -> None:
        """From the last samples' fitness [..., samples]."""
        rates, n, z, y = self._rates, self.mean.shape[-1], self._z, self._y
        weights = rates.weights[ranking(fitness).argsort()]
        z_step, y_step = ((weights.clamp(min=0)[..., None, :] @ v)[..., 0, :] for v in (z, y))
        self.mean, self.age = self.mean + self.sigma[..., None] * y_step, self.age + 1  # (2)

        def faded(path: Tensor, rate: float, step: Tensor) -> Tensor:
            return (1 - rate) * path + math.sqrt(rate * (2 - rate) * rates.mu) * step

        self.sigma_path = faded(self.sigma_path, rates.c_sigma, z_step)  # (3)
        length = self.sigma_path.norm(dim=-1) / rates.random_length
        grown = (1 - (1 - rates.c_sigma) ** (2 * self.age)).sqrt()
        steady = (length / grown < 1.4 + 2 / (n + 1)).double()  # if not, σ will grow, and C waits
        path = faded(self.covariance_path, rates.c_c, steady[..., None] * y_step)

        weights = torch.where(weights < 0, weights * n / z.square().sum(-1), weights)
        kept = 1 - rates.c_1 - rates.c_mu * float(rates.weights.sum())
        kept = kept + (1 - steady) * rates.c_1 * rates.c_c * (2 - rates.c_c)
        # The path joins the samples, so that (4) is one weighted sum of squares.
        steps = torch.cat([path[..., None, :], y], -2)
        weights = torch.cat([rates.c_1 + 0 * weights[..., :1], rates.c_mu * weights], -1)
        weighted = steps * weights[..., None]
        variances = kept[..., None] * self._variances + (weighted * steps).sum(-2)
        # σ takes over C's scale, so that SIGMA_RANGE bounds the steps however long the run.
        largest = variances.amax(-1, keepdim=True)
        if self._separable:
            self.covariance = variances / largest
        else:
            learnt = (weighted / largest[..., None]).mT @ steps
            self.covariance = learnt.addcmul_(
                self.covariance, (kept[..., None] / largest)[..., None]
            )  # (4)
        growth = (rates.c_sigma / rates.damping * (length - 1)).clamp(max=1).exp()  # (5)
        self.covariance_path = path / largest.sqrt()
        self.sigma = (self.sigma * growth * largest[..., 0].sqrt()).clamp(*SIGMA_RANGE)

    @property
    def _variances(self) -> Tensor:
        return self.covariance if self._separable else self.covariance.diagonal(0, -2, -1)

    @property
    def step_size(self) -> Tensor:
        return self.sigma * self._variances.sqrt().mean(-1)

    def replace(self, which: Tensor, others: "Gaussian") -> None:
        """Of K searches, take those where the bools [K] are true from the others."""
        for name, own in self.state_dict().items():
            chosen = which.view(-1, *[1] * (own.dim() - 1))
            setattr(self, name, torch.where(chosen, getattr(others, name), own))

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._SAVED}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, like in self.state_dict().items():
            setattr(self, name, stored_like(state, name, like))
        with suppress(torch.linalg.LinAlgError):
            if self.sample(self.mean[..., None, :]).isfinite().all():
                return
        raise BadInput("its covariance is damaged")


class CmaStrategy(Strategy):
    favourite = 0

    @standard_torch(threads=1)
    def __init__(self, settings: Cma, search: Search) -> None:
        super().__init__(settings, search)
        self._gaussian = Gaussian(search.first_mean(), settings.sigma, search.population_size - 1)
        self.average = self._gaussian.mean

    @standard_torch(threads=1)
    def ask(self) -> Tensor:
        search = self.search
        draws = normal(search.generator(self.generation), search.population_size - 1, search.size)
        genomes = torch.cat([self.average[None], self._gaussian.sample(draws)])
        return genomes.to(search.device, torch.float32)

    @standard_torch(threads=1)
    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        gaussian = self._gaussian
        gaussian.learn(fitness[1:].cpu())
        gaussian.mean = (1 - self.settings.decay) * gaussian.mean
        self.average = self.average.lerp(gaussian.mean, 10 / (10 + self.generation))
        self.mutation_size = float(gaussian.step_size)

    def widen(self) -> None:
        self._gaussian.sigma = widened(self._gaussian.sigma, self.settings.sigma)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | self._gaussian.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._gaussian.load_state_dict({**state, "age": torch.tensor(self.generation).double()})
