"""Two players' networks as one, so that an engine plays a match as it does any other episode."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from flappy.networks.network import Network


@dataclass(frozen=True)
class TwoPlayers(Network):
    """A genome is the first player's and then the second's. `model` is the network of each.

    It sees [P, E, 2, ...], and gives both players' logits in a row.
    """

    @property
    def size(self) -> int:
        return 2 * self.model.size

    @property
    def memory(self) -> int:
        return 2 * self.model.memory

    @property
    def working_floats(self) -> int:
        return 2 * self.model.working_floats

    @property
    def is_users_code(self) -> bool:  # type: ignore[override]
        return self.model.is_users_code

    def __post_init__(self) -> None:
        """The limit on parameters is for each player."""

    @staticmethod
    def of(network: Network) -> "TwoPlayers":
        return TwoPlayers(
            network, (2, *network.input_shape), 2 * network.outputs, noise=network.noise
        )

    def express(self, genomes: Tensor) -> tuple[Network, Tensor]:
        network, weights = self.model.express(genomes.reshape(-1, self.model.size))
        return TwoPlayers.of(network), weights.view(len(genomes), -1)

    def batched(self, genomes: Tensor) -> nn.Module:
        return BatchedTwoPlayers(self.model.batched(half) for half in genomes.chunk(2, 1))


class BatchedTwoPlayers(nn.ModuleList):
    def forward(self, seen: Tensor, memory: Tensor | None = None) -> Any:
        if memory is None:
            return torch.cat([player(seen[:, :, side]) for side, player in enumerate(self)], -1)
        halves = memory.chunk(2, -1)
        results = [player(seen[:, :, side], halves[side]) for side, player in enumerate(self)]
        return tuple(torch.cat(parts, -1) for parts in zip(*results, strict=True))
