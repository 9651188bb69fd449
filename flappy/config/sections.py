"""A run's settings with their limits, grouped by the part of the program that reads them.

conf/config.yaml explains each key and gives its default. A key that is added needs a default here
too, for the checkpoints that lack it.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from flappy.errors import BadInput
from flappy.evolution import ALGORITHMS, Algorithm
from flappy.evolution.fitness import FITNESS
from flappy.evolution.ga import Genetic
from flappy.games import Courses, Game, StepLimit
from flappy.games.interfaces import Drawable, HardCourses
from flappy.games.registry import GAMES
from flappy.gymnasium.environment import Environment
from flappy.networks import MODELS, Model, Network
from flappy.networks.dense import DenseNetwork
from flappy.networks.own_module import OwnModel
from flappy.parsing.checked import Checked, Share, by_kind, own_code
from flappy.plugins.labels import Own

MAX_EPISODES_A_GENERATION = 2_000_000_000
OPERATORS = {  # that a user may write, and the setting that each replaces
    "selection": "algo.parent_rank",
    "crossover": "algo.crossover.style",
    "mutation": "algo.mutation",
}
_OWN_GAME = "; your own game needs @flappy.register, and an import or --game-module FILE.py"

Episodes = Annotated[int, Field(ge=1, le=1_000_000)]
Generations = Annotated[int, Field(ge=1, le=1_000_000_000)]
AnyGame = Annotated[Game, by_kind("game", GAMES, _OWN_GAME)]
Unused = Iterator[tuple[Sequence[str], str]]  # keys or sections that have no effect, and why


@dataclass(frozen=True, kw_only=True)
class Senses(Checked):
    hide: tuple[str, ...] = ()
    noise: Annotated[float, Field(ge=0, le=1000)] = 0.0

    def dulled(self, network: Network, game: Game) -> Network:
        if not (self.hide or self.noise):
            return network
        if not (names := game.observation_names):
            raise BadInput(f"senses is for named inputs, and {game.name}'s observation has none")
        for name in set(self.hide) - set(names):
            raise BadInput(f"senses.hide has {name}, but {game.name} sees {', '.join(names)}")
        hidden = tuple(i for i, name in enumerate(names) if name in self.hide)
        return replace(network, hidden_inputs=hidden, noise=self.noise)


@dataclass(frozen=True, kw_only=True)
class RunSettings(Checked):
    """What every run has."""

    game: AnyGame
    model: Annotated[Model, by_kind("model", MODELS)]
    algo: Annotated[Algorithm, by_kind("algo", ALGORITHMS)]
    selection: Annotated[Own, own_code("selection")] | None = None
    crossover: Annotated[Own, own_code("crossover")] | None = None
    mutation: Annotated[Own, own_code("mutation")] | None = None
    senses: Senses = Senses()
    population_size: Annotated[int, Field(ge=1, le=10_000_000)]
    generations: Generations
    restart_every: Generations | None
    test_episodes: Episodes
    test_steps: StepLimit | None = None
    max_steps: StepLimit
    target_score: Annotated[float, Field(ge=-1e18, le=1e18)] | Literal["auto"] | None
    max_seconds: Annotated[float, Field(ge=0.001, le=1_000_000_000)] | None
    max_live_steps: Annotated[int, Field(ge=1, le=10**18)] | None = None
    seed: Annotated[int, Field(ge=0, le=2**63 - 1)]
    name: Annotated[str, Field(min_length=1, max_length=200)] | None
    device: Literal["auto", "cpu", "cuda"]
    engine: Literal["auto", "tensor", "fused", "gym"]
    threads: Annotated[int, Field(ge=1, le=256)] | None
    init_from: str | None

    @functools.cached_property
    def network(self) -> Network:
        game = self.game
        network = self.model.network(game.observation_shape, game.logits, game.scores_each_action)
        return self.senses.dulled(network, game)

    @property
    def operators(self) -> dict[str, Own]:
        return {key: own for key in OPERATORS if (own := getattr(self, key))}

    def __post_init__(self) -> None:
        self.network  # noqa: B018 - refuses a model that doesn't fit the game
        if self.population_size == 1 and self.init_from is None:
            raise BadInput("population_size must be at least 2: selection needs a choice")
        self.algo.check(self.population_size, self.network)

    def unused_keys(self) -> Unused:
        for name in ("game", "algo"):
            for key, why in getattr(getattr(self, name), "unused_keys", dict)().items():
                yield [f"{name}.{key}"], why
        if not isinstance(self.algo, Genetic):
            yield list(OPERATORS), f"algo={self.algo.name} is no genetic algorithm; algo=ga is"
        elif not (self.algo.crossover.best_pair or self.algo.crossover.elite_pair):
            yield ["crossover"], "algo.crossover.best_pair and elite_pair are both 0"
        for key in self.operators:
            yield [OPERATORS[key]], f"your own {key} takes its place"
        if self.max_steps != self.game.default_max_steps:
            yield ["game.default_max_steps"], "max_steps takes its place"
        if isinstance(self.network, DenseNetwork) and len(self.network.layers) == 1:
            yield ["model.activation"], "model.hidden is empty"
        if self.init_from and not (self.restart_every or self.algo.patience):
            weights = [] if getattr(self.algo, "newcomer_share", 0) else ["model.init"]
            yield [*weights, "algo.redraw_below"], "init_from= gives the first population"


@dataclass(frozen=True, kw_only=True)
class Rounds(Checked):
    candidates: Annotated[int, Field(ge=1, le=64)] = 4
    first: Episodes = 64
    every: Annotated[int, Field(ge=1, le=1_000_000)] = 1


@dataclass(frozen=True, kw_only=True)
class PlaySettings(RunSettings):
    """For learning by playing."""

    fitness: Annotated[str, own_code("fitness", FITNESS)]
    episodes: Episodes
    training_steps: StepLimit | None
    validation_episodes: Episodes
    validation_steps: StepLimit | None = None
    validation: Rounds = Rounds()
    normalise: bool = False
    enough_steps: StepLimit | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.normalise and isinstance(self.model, OwnModel):
            raise BadInput("normalise=true is not for a model of your own; scale in its forward")
        if isinstance(self.fitness, Own):
            return
        outcome = self.game.outcome(self.game.reset(Courses.test(1), 1))
        try:
            FITNESS[self.fitness](outcome)
        except KeyError as counter:
            raise BadInput(
                f"fitness={self.fitness} needs the counter {counter}, which {self.game.name} "
                "doesn't keep; try fitness=score"
            ) from None

    def unused_keys(self) -> Unused:
        yield from super().unused_keys()
        if self.episodes == 1:
            yield ["enough_steps"], "episodes is 1"
        if (self.training_steps or 0) > self.max_steps:
            yield ["training_steps"], f"max_steps is only {self.max_steps:,}"


@dataclass(frozen=True, kw_only=True)
class Drills(Checked):
    kept: Annotated[int, Field(ge=0, le=4096)]
    tries: Annotated[int, Field(ge=1, le=16384)]


@dataclass(frozen=True, kw_only=True)
class DrillSettings(PlaySettings):
    """For hard courses, and for proofs."""

    hard_share: Share
    drills: Drills
    until_proved: bool
    proof_states: Annotated[int, Field(ge=1, le=10**12)]

    @property
    def episodes_a_generation(self) -> int:
        return self.population_size * (self.episodes + self.drills.kept)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.until_proved and not self.drills.kept:
            raise BadInput("until_proved=true keeps killing courses as drills; drills.kept is 0")
        if self.episodes_a_generation > MAX_EPISODES_A_GENERATION:
            raise BadInput(
                f"population_size x (episodes + drills.kept) is {self.episodes_a_generation:,}; "
                f"the limit is {MAX_EPISODES_A_GENERATION:,}"
            )

    def unused_keys(self) -> Unused:
        yield from super().unused_keys()
        if not isinstance(self.game, HardCourses):
            drills = "drills.tries" if self.until_proved else "drills"  # it keeps killing courses
            yield ["hard_share", drills], f"{self.game.name} has no hard courses"
        elif not self.drills.kept:
            yield ["drills.tries"], "drills.kept is 0"
        if isinstance(self.game, Environment):
            yield ["proof_states"], f"{self.game.name} has no proof"
        if self.until_proved and isinstance(self.target_score, float):
            yield ["target_score"], "until_proved=true takes its place"


@dataclass(frozen=True, kw_only=True)
class ImitationSettings(RunSettings):
    """For learning from a file of decisions."""

    data: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.data == "":
            raise BadInput("this experiment needs data=FILE, a CSV of decisions to imitate")
        if self.data and self.network.memory:
            raise BadInput("data= has single decisions, so it can't train a network with memory")

    def unused_keys(self) -> Unused:
        yield from super().unused_keys()
        if self.data:
            playing = [*PlaySettings.__annotations__, *DrillSettings.__annotations__]
            yield [*playing, "max_live_steps", "senses.noise"], "data= asks for imitation"
            if isinstance(self.target_score, float) and self.target_score > 1:
                yield ["target_score"], "imitation's scores are shares from 0 to 1"


@dataclass(frozen=True, kw_only=True)
class DisplaySettings(RunSettings):
    """For the callbacks that show a run."""

    gif_seconds: Annotated[float, Field(ge=0, le=600)] = 8.0
    watch: bool = False
    watch_after: Annotated[int, Field(ge=0, le=1_000_000_000)] = 0
    watch_every: Generations = 1
    watch_only_best: bool = False
    watch_seconds: Annotated[float, Field(ge=0.1, le=1_000_000)] = 10.0

    def unused_keys(self) -> Unused:
        yield from super().unused_keys()
        if not self.watch:
            yield [key for key in vars(self) if key.startswith("watch_")], "watch is false"
        if not isinstance(self.game, Drawable):
            keys = [key for key in ("watch", "gif_seconds") if getattr(self, key)]
            yield keys, f"{self.game.name} has no `scene`"
