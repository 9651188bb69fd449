"""Two players' networks as one, so that an engine plays a match as it does any other episode."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from flappy.networks.network import Network


@dataclass(frozen=True)
class TwoPlayers(Network):
    """`model` is a pair of networks: an individual's, and then its opponent's.

    Their genes, inputs, memories and logits each come in one row, in that order.
    """

    @staticmethod
    def of(*pair: Network) -> "TwoPlayers":
        inputs = sum(math.prod(network.input_shape) for network in pair)
        return TwoPlayers(pair, (inputs,), sum(network.outputs for network in pair))

    def __post_init__(self) -> None:
        """The limit on parameters is for each player."""

    @property
    def size(self) -> int:
        return sum(network.size for network in self.model)

    @property
    def memory(self) -> int:
        return sum(network.memory for network in self.model)

    @property
    def working_floats(self) -> int:
        return sum(network.working_floats for network in self.model)

    @property
    def is_users_code(self) -> bool:  # type: ignore[override]
        return any(network.is_users_code for network in self.model)

    def batched(self, genomes: Tensor) -> nn.Module:
        return BatchedTwoPlayers(self.model, genomes)


class BatchedTwoPlayers(nn.Module):
    def __init__(self, pair: tuple[Network, Network], genomes: Tensor) -> None:
        super().__init__()
        parts = genomes.split([network.size for network in pair], 1)
        self._pair = pair
        self._players = [network.batched(part) for network, part in zip(pair, parts, strict=True)]

    def forward(self, seen: Tensor, memory: Tensor | None = None) -> Any:
        views = seen.split([math.prod(network.input_shape) for network in self._pair], -1)
        logits, memories, used = [], [], 0
        for network, player, view in zip(self._pair, self._players, views, strict=True):
            view = view.unflatten(-1, network.input_shape)
            if memory is not None and network.memory:
                own, remembered = player(view, memory[..., used : used + network.memory])
                memories.append(remembered)
                used += network.memory
            else:
                own = player(view)
            logits.append(own)
        both = torch.cat(logits, -1)
        return both if memory is None else (both, torch.cat(memories, -1))


@dataclass(frozen=True)
class RandomPlayer(Network):
    """It sees only noise, and gives that as its logits. So every legal action is as likely."""

    size = working_floats = 0

    @staticmethod
    def like(network: Network) -> "RandomPlayer":
        return RandomPlayer(None, (network.outputs,), network.outputs, noise=1)

    def batched(self, genomes: Tensor) -> nn.Module:
        return nn.Identity()
