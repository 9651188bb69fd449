"""Selection: who gets to breed. Rank 0 is the fittest."""

import math

import torch
from torch import Generator, Tensor

from flappy.evolution.sampling import pick, uniform


def ranking(fitness: Tensor) -> Tensor:
    """Sort individuals from best to worst. Ties keep their order, and NaN comes last."""
    return (-fitness).nan_to_num(nan=math.inf).sort(dim=-1, stable=True).indices


def by_rank(fitness: Tensor, utilities: Tensor) -> Tensor:
    """Give each individual the utility [P] of its rank.

    Equals share theirs, or their order would steer the search.
    """
    order = ranking(fitness)
    ranked = fitness[order].nan_to_num(nan=-math.inf)
    _, group, counts = ranked.unique_consecutive(return_inverse=True, return_counts=True)
    totals = utilities.double().cumsum(0)[counts.cumsum(0) - 1]
    means = totals.diff(prepend=totals.new_zeros(1)) / counts
    return torch.empty_like(utilities).index_put_((order,), means[group].to(utilities))


def truncation(top: int, count: int, generator: Generator) -> Tensor:
    """Draw `count` ranks, each of the best `top` being equally likely."""
    return pick(top, count, generator)


def exponential(mean: float, size: int, count: int, generator: Generator) -> Tensor:
    """Draw `count` ranks as min(⌊Exp(mean)⌋, size − 1), so that even the worst may breed."""
    return (-(1 - uniform(generator, count)).log() * mean).long().clamp(max=size - 1)
