"""What an engine can play with. `len(policy)` is P, the number of individuals."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from flappy.networks.network import Network
from flappy.networks.two_players import RandomPlayer, TwoPlayers


@dataclass(frozen=True)
class Population:
    network: Network
    genomes: Tensor  # [P, D] float32

    def __len__(self) -> int:
        return len(self.genomes)

    def __getitem__(self, rows: slice | Tensor) -> Self:
        return replace(self, genomes=self.genomes[rows])

    def against(self, opponent: "Opponent | None") -> "Matches":
        return Matches(self.network, self.genomes, opponent)


class Opponent(NamedTuple):
    name: str  # follows the word "against"
    network: Network
    genome: Tensor  # [D]

    @staticmethod
    def random(like: Network) -> "Opponent":
        return Opponent("a random player", RandomPlayer.like(like), torch.zeros(0))


@dataclass(frozen=True)
class Matches(Population):
    """For a game of two: every individual against one opponent, or with None, against itself."""

    opponent: Opponent | None

    @property
    def opponent_name(self) -> str:
        return self.opponent.name if self.opponent else "itself"

    def as_one_network(self) -> Population:
        own = other = self.network.express(self.genomes)
        if self.opponent:
            other = self.opponent.network.express(self.opponent.genome[None].to(self.genomes))
        genomes = torch.cat([own[1], other[1].expand(len(self), -1)], 1)
        return Population(TwoPlayers.of(own[0], other[0]), genomes)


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

    actions: Tensor  # [P, T, *action_shape]; after step T, zeros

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
    if isinstance(policy, Matches):
        return cast(P, policy.as_one_network())
    if not isinstance(policy, Population):
        return policy
    return cast(P, Population(*policy.network.express(policy.genomes)))


class Players:
    """A population in the midst of its episodes: observations [P, E, ...] -> logits.

    Of `Matches`, it has only the individuals, unless they are `expressed`.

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
