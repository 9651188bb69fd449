"""What an engine can play with. `len(policy)` is P, the number of individuals."""

from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from flappy.networks.network import Network
from flappy.networks.two_players import TwoPlayers


@dataclass(frozen=True)
class Population:
    network: Network
    genomes: Tensor  # [P, D] float32

    def __len__(self) -> int:
        return len(self.genomes)

    def __getitem__(self, rows: slice | Tensor) -> "Population":
        return Population(self.network, self.genomes[rows])

    def against(self, opponents: Tensor) -> "Population":
        """For a game of two: individual p has the first side, and `opponents[p]` the other."""
        return Population(TwoPlayers.of(self.network), torch.cat([self.genomes, opponents], 1))


@dataclass(frozen=True)
class Pilot:
    """A hand-written player that the game offers."""

    name: str

    def __len__(self) -> int:
        return 1

    def __getitem__(self, rows: slice | Tensor) -> "Pilot":
        return self


@dataclass(frozen=True)
class Actions:
    """Individual p takes `actions[p, t]` at step t, on every course."""

    actions: Tensor  # [P, T] integers, or [P, T, actions] floats; after step T, zeros

    @staticmethod
    def of(digits: str, width: int = 1) -> "Actions":
        """One individual, from `width` digits a step."""
        values: np.ndarray = np.frombuffer(digits.encode(), np.uint8) - ord("0")
        if width > 1:
            values = values.reshape(-1, width) @ 10 ** np.arange(width)[::-1]
        return Actions(torch.from_numpy(values)[None])

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, rows: slice | Tensor) -> "Actions":
        return Actions(self.actions[rows])


Policy = Population | Pilot | Actions
P = TypeVar("P", bound=Policy)


def expressed(policy: P) -> P:
    """The same players, in the form that engines play: see `Network.express`."""
    if not isinstance(policy, Population):
        return policy
    return cast(P, Population(*policy.network.express(policy.genomes)))


class Players:
    """A population in the midst of its episodes: observations [P, E, ...] -> logits.

    Each call is a step. `memory` [P, E, M] is what the episodes remember; M may be 0.
    """

    def __init__(self, population: Population, episodes: int) -> None:
        network, genomes = population.network.express(population.genomes)
        self._module = network.batched(genomes)
        self.memory = genomes.new_zeros(len(genomes), episodes, network.memory)

    def __call__(self, seen: Tensor) -> Tensor:
        if not self.memory.shape[2]:
            return self._module(seen)
        logits, memory = self._module(seen, self.memory)
        self.memory.copy_(memory)  # in place, since engines hold on to it
        return logits
