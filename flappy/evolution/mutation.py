"""Mutation: small random changes to children."""

import functools
import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from flappy.errors import BadInput
from flappy.evolution.sampling import pick, uniform
from flappy.evolution.strategy import Search, StepSize
from flappy.parsing.checked import Checked, Share
from flappy.system import seeds

_LARGEST_GENE = 1e6  # repeated scaling would otherwise reach infinity


@dataclass(frozen=True)
class Mutation(Checked):
    kind: str
    gene_rate: Share  # the chance that a gene changes

    def mutate(self, children: Tensor, search: Search, generator: Generator) -> Tensor:
        """Change children [N, D] in place, and return the size [N] of each one's change."""
        raise NotImplementedError


@dataclass(frozen=True)
class GaussianMutation(Mutation):
    """gene ← gene + N(0, σ²), where each child draws its log σ uniformly."""

    child_rate: Share  # the chance that a child changes at all
    sigma_min: StepSize
    sigma_max: StepSize

    def __post_init__(self) -> None:
        if self.sigma_min > self.sigma_max:
            raise BadInput("algo.mutation.sigma_min is more than algo.mutation.sigma_max")

    def mutate(self, children: Tensor, search: Search, generator: Generator) -> Tensor:
        count, spread = len(children), math.log(self.sigma_max / self.sigma_min)
        sigma = self.sigma_min * (spread * uniform(generator, count)).exp()
        sigma *= uniform(generator, count) < self.child_rate
        noise = table_noise(count, self.gene_rate, search, generator)
        children.add_(noise.mul_(sigma[:, None]))  # child + σ·noise, in place
        return sigma


@dataclass(frozen=True)
class ScaleMutation(Mutation):
    """gene ← gene · (1 + 3(u − ½) + (u′ − ½)), where u and u′ are uniform from 0 to 1."""

    def mutate(self, children: Tensor, search: Search, generator: Generator) -> Tensor:
        change = uniform(generator, *children.shape).mul_(3)
        change += uniform(generator, *children.shape)
        change.sub_(2).mul_(children).mul_(uniform(generator, *children.shape) < self.gene_rate)
        children.add_(change).clamp_(-_LARGEST_GENE, _LARGEST_GENE)
        return change.square_().mean(1).sqrt()


MUTATIONS = {"gaussian": GaussianMutation, "scale": ScaleMutation}


def table_noise(count: int, density: float, search: Search, generator: Generator) -> Tensor:
    """Noise [count, D], in which each value is from N(0, 1) with this chance, and otherwise 0.

    The trick is a *noise table*: each row is a slice of one long table. Copying it is some twenty
    times faster than drawing it, which would take longer than playing the conv network does.
    """
    rows = _noise_table(search.seed, search.size, density, search.device).unfold(0, search.size, 1)
    return rows.index_select(0, pick(len(rows), count, generator))


@functools.lru_cache(maxsize=1)
def _noise_table(seed: int, size: int, density: float, device: torch.device) -> Tensor:
    generator = seeds.generator(seed, "noise", 0, device)
    table = torch.randn(2**20 + 2 * size, generator=generator, device=device)
    return table.mul_(uniform(generator, len(table)) < density)
