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
        rows = _noise(search.seed, children.shape[1], self.gene_rate, search.device)
        children += rows.index_select(0, pick(len(rows), count, generator)).mul_(sigma[:, None])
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


@functools.lru_cache(maxsize=1)
def _noise(seed: int, size: int, density: float, device: torch.device) -> Tensor:
    """Make a million overlapping rows of `size` values, each N(0, 1) with this chance, or else 0.

    They are slices of one long table. Copying one is some twenty times faster than drawing it, and
    drawing would otherwise take longer than playing the conv network does.
    """
    generator = seeds.generator(seed, "noise", 0, device)
    table = torch.randn(2**20 + 2 * size, generator=generator, device=device)
    table *= uniform(generator, len(table)) < density
    return table.unfold(0, size, 1)
