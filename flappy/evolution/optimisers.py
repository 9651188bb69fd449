"""How PGPE turns a slope [D] into a step, which `algo.mean_rate` then scales.

Each takes the slope, what it remembered last time [2, D], and the step's number from 1. It returns
the step, and what to remember.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from flappy.system.torch_state import sum_rows

Optimiser = Callable[[Tensor, Tensor, int], tuple[Tensor, Tensor]]


def sgd(slope: Tensor, moments: Tensor, number: int) -> tuple[Tensor, Tensor]:
    return slope, moments


def adam(slope: Tensor, moments: Tensor, number: int) -> tuple[Tensor, Tensor]:
    """Kingma and Ba (2015): each parameter's fading mean slope, over its fading size."""
    mean = 0.9 * moments[0] + 0.1 * slope
    square = 0.999 * moments[1] + 0.001 * slope.square()
    size = (square / (1 - 0.999**number)).sqrt()
    return mean / (1 - 0.9**number) / (size + 1e-8), torch.stack([mean, square])


def clipup(slope: Tensor, moments: Tensor, number: int) -> tuple[Tensor, Tensor]:
    """Toklu et al. (2020): a push of length 1 along the slope, with momentum; at most 2 long."""
    velocity = 0.9 * moments[0] + slope / (_length(slope) or 1)
    velocity = velocity / max(1, _length(velocity) / 2)
    return velocity, torch.stack([velocity, moments[1]])


def _length(vector: Tensor) -> float:
    return math.sqrt(sum_rows(vector.square()))


OPTIMISERS: dict[str, Optimiser] = {"adam": adam, "clipup": clipup, "sgd": sgd}
