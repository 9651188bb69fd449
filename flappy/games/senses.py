"""`senses.noise`: Gaussian noise on what a network sees, drawn from the course."""

import math

import torch
from torch import Tensor

from flappy.games.state import State, constant
from flappy.networks import Network
from flappy.system.draws import GAUSSIAN, noise_draw


def sensed(network: Network, state: State, seen: Tensor) -> Tensor:
    """The observation [P, E, ...] of this state, as the network gets it."""
    if not network.noise:
        return seen
    values, seeds = math.prod(seen.shape[2:]), state.courses.seeds[state.course]
    each = torch.arange(values, device=seen.device)
    counter = state.steps.long()[..., None] * values + each
    drawn = noise_draw(seeds[..., None], counter)
    return seen + (network.noise * constant(GAUSSIAN, seen.device)[drawn]).view_as(seen)
