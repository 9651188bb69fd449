"""Crossover: each function makes a child [N, D] of each pair of parents a and b, both [N, D]."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Generator, Tensor

from flappy.errors import BadInput
from flappy.evolution.sampling import pick, uniform
from flappy.networks import Network
from flappy.parsing.checked import Checked, Share, one_of


def coin_flips(a: Tensor, b: Tensor, network: Network, generator: Generator) -> Tensor:
    """Take each gene from a or from b, with equal chances."""
    return torch.where(uniform(generator, *a.shape) < 0.5, a, b)


def average(a: Tensor, b: Tensor, network: Network, generator: Generator) -> Tensor:
    return (a + b) / 2


def swap_biases(a: Tensor, b: Tensor, network: Network, generator: Generator) -> Tensor:
    """Copy one parent, but take the other's biases from a random cut onward."""
    genes = torch.arange(network.size, device=a.device)
    biases = genes[network.bias_genes]
    swapped = genes >= biases[pick(len(biases), len(a), generator), None]
    swapped &= torch.isin(genes, biases)
    return torch.where(swapped ^ (uniform(generator, len(a), 1) < 0.5), b, a)


CROSSOVERS = {"uniform": coin_flips, "average": average, "biases": swap_biases}


@dataclass(frozen=True)
class Crossover(Checked):
    style: Annotated[str, one_of(CROSSOVERS)]
    best_pair: Share  # of the children: those of the best and the second best
    elite_pair: Share  # those of two selected parents; the rest are clones of one

    def __post_init__(self) -> None:
        if self.best_pair + self.elite_pair > 1:
            raise BadInput("algo.crossover.best_pair and elite_pair add up to more than 1")
