"""`senses.noise`: Gaussian noise on what a network sees, drawn from the course.

A value is looked up among a Gaussian's quantiles, so every engine adds exactly the same one.
"""

import math
import statistics

import torch
from torch import Tensor

from flappy.games.courses import random_draw
from flappy.games.state import State, constant
from flappy.networks import Network

_COUNT = 4096
_OWN_STREAM = 0x5E45E5 << 32  # flipped in a course's seed, so that the game's draws are others
_TABLE = tuple(statistics.NormalDist().inv_cdf((i + 0.5) / _COUNT) for i in range(_COUNT))


def sensed(network: Network, state: State, seen: Tensor) -> Tensor:
    """The observation [P, E, ...] of this state, as the network gets it."""
    if not network.noise:
        return seen
    values, seeds = math.prod(seen.shape[2:]), state.courses.seeds[state.course]
    each = torch.arange(values, device=seen.device)
    counter = state.steps.long()[..., None] * values + each
    drawn = random_draw(seeds[..., None] ^ _OWN_STREAM, counter, _COUNT)
    return seen + (network.noise * constant(_TABLE, seen.device)[drawn]).view_as(seen)
