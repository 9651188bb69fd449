"""What a search strategy is: something that proposes genomes, and learns from how they did."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor

from flappy.errors import BadInput
from flappy.evolution.archive import Archive
from flappy.evolution.sampling import pick, random_genomes
from flappy.games import Outcome
from flappy.networks import Network
from flappy.parsing.checked import Checked
from flappy.parsing.kinds import Kinds
from flappy.plugins.labels import Own
from flappy.system import seeds

ALGORITHMS = Kinds()
SIGMA_RANGE = (1e-9, 1000)  # on a plateau, a step size that adapts would wander without bound
StepSize = Annotated[float, Field(ge=SIGMA_RANGE[0], le=SIGMA_RANGE[1])]
_WIDENING, _WIDEST = 1.5, 10  # in a generation, and in all


@dataclass(frozen=True)
class Search:
    """What every strategy is given."""

    network: Network
    population_size: int
    seed: int
    device: torch.device
    start: Tensor | None = None  # a genome [D] to begin from
    operators: Mapping[str, Own] = field(default_factory=dict)  # the user's own, for the GA
    archive: Archive | None = None  # which the loop fills before each `tell`
    scaled: Callable[[Tensor], Tensor] = lambda genomes: genomes  # the inverse of `normalise`

    @property
    def size(self) -> int:
        """D, the length of a genome."""

        return self.network.size

    def generator(self, generation: int) -> torch.Generator:
        return seeds.generator(self.seed, "breeding", generation, self.device)

    def elites(self, count: int, generator: torch.Generator) -> Tensor:
        """Draw genomes [count, D] from an archive that has some."""
        assert self.archive
        return self.scaled(self.archive.column("genome", pick(len(self.archive), count, generator)))

    def first_mean(self) -> Tensor:
        """The genome [D] around which an evolution strategy begins to sample."""
        if self.start is None:
            return random_genomes(self.network, 1, self.generator(-1))[0]
        return self.start.to(self.device)


@dataclass(frozen=True)
class Algorithm(Checked):
    """The `algo` section of the config. Register a subclass with `@ALGORITHMS.register(KIND)`."""

    kind: str
    name: Annotated[str, Field(min_length=1, max_length=100)]
    # Generations without progress, after which the search begins again: see restarts.py.
    patience: Annotated[int, Field(ge=1, le=10**9)] | None = field(default=None, kw_only=True)
    # Select for the distance to so many neighbours, in place of fitness: see novelty.py.
    novelty: Annotated[int, Field(ge=1, le=1000)] | None = field(default=None, kw_only=True)

    fewest_individuals: ClassVar[int] = 1
    breeds_from_the_archive: ClassVar[bool] = False

    def strategy(self, search: Search) -> "Strategy":
        raise NotImplementedError

    def check(self, population_size: int, network: Network) -> None:
        """Raise BadInput if this algorithm can't search among so many of these networks."""
        if network.grows:
            raise BadInput(f"model=graph is for algo=neat; algo={self.name} changes only weights")
        if self.novelty and self.breeds_from_the_archive:
            raise BadInput(f"algo.novelty is not for algo={self.name}, which goes by its archive")
        if population_size < (fewest := self.fewest_individuals):
            raise BadInput(f"algo={self.name} needs a population_size of at least {fewest}")

    def without_stalls(self) -> Self:
        """For a fitness that doesn't grow with progress, which would always look like a stall."""
        return replace(self, patience=None)

    def kept_bytes(self, population_size: int, size: int) -> int:
        """The memory that it needs besides its population, if that may be much."""
        return 0

    def unused_keys(self) -> dict[str, str]:
        """Its keys that have no effect with these values, and why."""
        return {}


class Strategy(ABC):
    """Searches for the highest fitness. It never changes a tensor that it has handed out.

    Make the tensors that a resume needs in the constructor. Those whose names don't begin with _
    are saved. Draw random numbers from `search.generator(self.generation)`.
    """

    favourite: int | None = None  # a row of `ask` that is worth validating, whatever its luck

    # What `tell` may set, to report on the generation.
    mutation_size = 0.0
    measures: Mapping[str, float] = {}  # more figures for the dashboard
    history_columns: Mapping[str, float] = {}  # and those that history.csv keeps too
    notice = ""  # something that the user should be told, once

    def __init__(self, settings: Any, search: Search) -> None:
        self.settings, self.search = settings, search
        self.generation = 0  # how many it has been told of; the loop counts them

    @abstractmethod
    def ask(self) -> Tensor:
        """Give this generation's genomes, [P, D]."""

    @abstractmethod
    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        """Take their fitness [P] and their episodes [P, E], and move on to the next generation."""

    def widen(self) -> None:  # noqa: B027
        """All have tied, which tells nothing. A strategy with one step size should raise it."""

    def state_dict(self) -> dict[str, Any]:
        """Tensors of floats, and plain values, from which a resumed run goes on exactly.

        A large part may be a function, which is called only if a checkpoint is written.
        """
        return {k: v for k, v in vars(self).items() if isinstance(v, Tensor) and k[0] != "_"}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, like in Strategy.state_dict(self).items():
            setattr(self, name, stored_like(state, name, like))


class GaussianStrategy(Strategy):
    """It samples around a mean, with step sizes that begin at `settings.sigma`."""

    favourite = 0  # the mean, which has none of its samples' noise
    sigma: Tensor

    def widen(self) -> None:
        if getattr(self.settings, "sigma_rate", None) == 0:  # it could never narrow again
            return
        self.sigma = widened(self.sigma, self.settings.sigma)


def widened(sigma: Tensor, first: float) -> Tensor:
    return sigma.maximum((_WIDENING * sigma).clamp(max=min(_WIDEST * first, SIGMA_RANGE[1])))


def stored_like(state: Mapping[str, Any], key: str, like: Tensor) -> Tensor:
    """Take a tensor with the shape, dtype and device of `like` from a checkpoint's state."""
    value, dtype = state.get(key), str(like.dtype).removeprefix("torch.")
    if not isinstance(value, Tensor) or (value.shape, value.dtype) != (like.shape, like.dtype):
        raise BadInput(f"its {key} should be a {dtype} tensor of shape {list(like.shape)}")
    return value.detach().to(like.device).contiguous()
