"""What a network gets of an observation: its own side's, with `senses.noise` from the course."""

import math

import torch
from torch import Tensor

from flappy.games.sides import by_owner
from flappy.games.state import State, constant
from flappy.networks import Network
from flappy.networks.two_players import RandomPlayer, TwoPlayers
from flappy.system.draws import GAUSSIAN, noise_draw

_APART = 0x5DEECE66D2B1F3A7  # so that an opponent has noise of its own


def sensed(network: Network, state: State, seen: Tensor) -> Tensor:
    """The observation [P, E, ...] of this state, as the network gets it."""
    if not isinstance(network, TwoPlayers):
        return _noisy(network, state, seen)
    own, other = by_owner(state, seen)
    own, other = (
        _noisy(network.model[0], state, own),
        _noisy(network.model[1], state, other, _APART),
    )
    return torch.cat([own.flatten(2), other.flatten(2)], -1)


def _noisy(network: Network, state: State, seen: Tensor, stream: int = 0) -> Tensor:
    if isinstance(network, RandomPlayer):
        seen = seen.new_zeros(*seen.shape[:2], *network.input_shape)
    if not network.noise:
        return seen
    values, seeds = math.prod(seen.shape[2:]), state.courses.seeds[state.course]
    counter = state.steps.long()[..., None] * values + torch.arange(values, device=seen.device)
    drawn = noise_draw(seeds[..., None] ^ stream, counter)
    return seen + (network.noise * constant(GAUSSIAN, seen.device)[drawn]).view_as(seen)
