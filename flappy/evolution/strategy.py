"""What a search strategy is: something that proposes genomes, and learns from their fitness."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from flappy.errors import BadInput
from flappy.evolution.sampling import random_genomes
from flappy.networks import Network
from flappy.networks.graph.graph import GraphNetwork
from flappy.parsing.checked import Checked
from flappy.plugins.labels import Own
from flappy.system import seeds

SIGMA_RANGE = (1e-9, 1000)  # on a plateau, a step size that adapts would wander without bound
StepSize = Annotated[float, Field(ge=SIGMA_RANGE[0], le=SIGMA_RANGE[1])]


class Strategy(ABC):
    """Searches for the highest fitness. It never changes a tensor that it has handed out."""

    favourite: int | None = None  # a row of `ask` that is worth validating, whatever its luck
    notice = ""  # something that the user should be told, once

    @abstractmethod
    def ask(self) -> Tensor:
        """Give this generation's genomes, [P, D]."""

    @abstractmethod
    def tell(self, fitness: Tensor) -> None:
        """Take their fitness [P], and move on to the next generation."""

    @property
    def mutation_size(self) -> float:
        """For the dashboard and history.csv."""
        return 0.0

    @property
    def measures(self) -> dict[str, float]:
        """More figures of the generation that it was last told of, for the dashboard."""
        return {}

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """Tensors of floats, and plain values, from which a resumed run goes on exactly."""

    @abstractmethod
    def load_state_dict(self, state: Mapping[str, Any], generation: int) -> None:
        """Take the state back, after so many generations."""


@dataclass(frozen=True)
class Search:
    """What every strategy is given."""

    network: Network
    population_size: int
    seed: int
    device: torch.device
    start: Tensor | None = None  # a genome [D] to begin from
    operators: Mapping[str, Own] = field(default_factory=dict)  # the user's own, for the GA

    @property
    def size(self) -> int:
        """D, the length of a genome."""

        return self.network.size

    def generator(self, generation: int) -> torch.Generator:
        return seeds.generator(self.seed, "breeding", generation, self.device)

    def first_mean(self) -> Tensor:
        """The genome [D] around which an evolution strategy begins to sample."""
        if self.start is None:
            return random_genomes(self.network, 1, self.generator(-1))[0]
        return self.start.to(self.device)

    def stored(self, state: Mapping[str, Any], key: str, *shape: int) -> Tensor:
        """Take a float32 tensor of this shape from a checkpoint's state, onto the device."""
        return stored_like(state, key, torch.empty((), device=self.device).expand(shape))


def stored_like(state: Mapping[str, Any], key: str, like: Tensor) -> Tensor:
    """Take a tensor with the shape, dtype and device of `like` from a checkpoint's state."""
    value, dtype = state.get(key), str(like.dtype).removeprefix("torch.")
    if not isinstance(value, Tensor) or (value.shape, value.dtype) != (like.shape, like.dtype):
        raise BadInput(f"its {key} should be a {dtype} tensor of shape {list(like.shape)}")
    return value.detach().to(like.device).contiguous()


@dataclass(frozen=True)
class Algorithm(Checked):
    """The `algo` section of the config."""

    kind: str
    name: Annotated[str, Field(min_length=1, max_length=100)]
    # Generations without progress, after which the search begins again: see restarts.py.
    patience: Annotated[int, Field(ge=1, le=10**9)] | None = field(default=None, kw_only=True)

    def check(self, population_size: int, network: Network) -> None:
        """Raise BadInput if this algorithm can't search among so many of these networks."""

        if isinstance(network, GraphNetwork):
            raise BadInput(f"model=graph is for algo=neat; algo={self.name} changes only weights")

    def strategy(self, search: Search) -> Strategy:
        raise NotImplementedError
