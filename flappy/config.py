"""A run's settings, with their limits. conf/config.yaml explains each and gives its default."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from flappy.errors import BadInput
from flappy.evolution import ALGORITHMS
from flappy.evolution.base import Algorithm
from flappy.evolution.fitness import FITNESS
from flappy.games import GAMES
from flappy.games.base import Game, StepLimit
from flappy.models.network import Network
from flappy.models.settings import MODELS, Dense
from flappy.settings import Between, ByKind, OneOf, Share, parse, parse_value

MAX_EPISODES_A_GENERATION = 2_000_000_000

Episodes = Annotated[int, Between(1, 1_000_000)]
AnyGame = Annotated[Game, ByKind(GAMES)]

# What a resumed run may change: the budget, the stop, and where it runs.
RESUMABLE = (
    "generations",
    "max_seconds",
    "target_score",
    "until_proved",
    "proof_states",
    "device",
    "engine",
    "threads",
)


@dataclass(frozen=True)
class DrillSettings:
    kept: Annotated[int, Between(0, 4096)]
    tries: Annotated[int, Between(1, 16384)]


@dataclass(frozen=True)
class Config:
    game: AnyGame
    model: Annotated[Dense, ByKind(MODELS)]
    algo: Annotated[Algorithm, ByKind(ALGORITHMS)]
    fitness: Annotated[str, OneOf(FITNESS)]
    population_size: Annotated[int, Between(1, 10_000_000)]
    generations: Annotated[int, Between(1, 1_000_000_000)]
    restart_every: Annotated[int, Between(1, 1_000_000_000)] | None
    episodes: Episodes
    hard_share: Share
    drills: DrillSettings
    validation_episodes: Episodes
    test_episodes: Episodes
    max_steps: StepLimit
    training_steps: StepLimit | None
    target_score: Annotated[float, Between(0.001, 1_000_000_000)] | Literal["auto"] | None
    max_seconds: Annotated[float, Between(0.001, 1_000_000_000)] | None
    until_proved: bool
    proof_states: Annotated[int, Between(1, 10**12)]
    seed: Annotated[int, Between(0, 2**63 - 1)]
    name: Annotated[str, Between(1, 200)] | None
    device: Literal["auto", "cpu", "cuda"]
    engine: Literal["auto", "tensor", "fused"]
    threads: Annotated[int, Between(1, 256)] | None
    init_from: str | None

    @staticmethod
    def parse(data: Any) -> "Config":
        if isinstance(data, Mapping) and data.get("max_steps") == "auto":
            game = parse_value(AnyGame, data.get("game"), "game")
            data = {**data, "max_steps": game.default_max_steps}
        return parse(Config, data)

    def __post_init__(self) -> None:
        self.network  # noqa: B018 - refuses a model that doesn't fit the game
        if self.population_size == 1 and self.init_from is None:
            raise BadInput("population_size must be at least 2: selection needs a choice")
        if self.until_proved and not self.drills.kept:
            raise BadInput(
                "until_proved=true keeps killing courses as drills, but drills.kept is 0"
            )
        if self.episodes_a_generation > MAX_EPISODES_A_GENERATION:
            raise BadInput(
                f"population_size x (episodes + drills.kept) is {self.episodes_a_generation:,}; "
                f"the limit is {MAX_EPISODES_A_GENERATION:,}"
            )

    @functools.cached_property
    def network(self) -> Network:
        return Network(self.model, self.game.observation_shape, self.game.logits)

    @property
    def episodes_a_generation(self) -> int:
        return self.population_size * (self.episodes + self.drills.kept)

    @property
    def label(self) -> str:
        return self.name or f"{self.game.name}-{self.model.kind}"
