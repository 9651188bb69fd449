"""`Config`: all of a run's settings, with their limits. It has the shape of conf/config.yaml.

That file explains each key and gives its default. A key that is added needs a default here too, for
the checkpoints that lack it.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

import flappy.gymnasium.environment  # noqa: F401 - registers game=gym
from flappy.config.sections import (
    AnyGame,
    AnyModel,
    Drills,
    Episodes,
    Generations,
    Rounds,
    SelfPlaySettings,
    Senses,
    network_for,
)
from flappy.engines import PythonGame
from flappy.engines.function_game import FunctionGame
from flappy.errors import BadInput
from flappy.evolution import ALGORITHMS, Algorithm
from flappy.evolution.archive import Archive, ArchiveSettings
from flappy.evolution.fitness import FITNESS
from flappy.games import Courses, Game, StepLimit
from flappy.games.interfaces import HardCourses
from flappy.games.sides import players, sides
from flappy.networks import Network, Opponent, Population
from flappy.parsing.checked import Checked, Share, by_kind, own_code, parse
from flappy.parsing.plain import unknown_key
from flappy.plugins.labels import Own

MAX_EPISODES_A_GENERATION = 2_000_000_000
OPERATORS = ("selection", "crossover", "mutation")  # that a user may write
RANDOM = "random"  # as `against`
# What a resumed run may change: the budget, the stop, where it runs, and what it shows.
RESUMABLE = (
    *("generations", "max_seconds", "max_live_steps", "target_score"),
    *("until_proved", "proof_states", "game.timeout", "device", "engine", "threads"),
    *("gif_seconds", "watch", "watch_after", "watch_every", "watch_only_best", "watch_seconds"),
)


@dataclass(frozen=True, kw_only=True)
class Config(Checked):
    game: AnyGame
    model: AnyModel
    algo: Annotated[Algorithm, by_kind("algo", ALGORITHMS)]
    selection: Annotated[Own, own_code("selection")] | None = None
    crossover: Annotated[Own, own_code("crossover")] | None = None
    mutation: Annotated[Own, own_code("mutation")] | None = None
    senses: Senses = field(default_factory=Senses)
    fitness: Annotated[str, own_code("fitness", FITNESS)]
    normalise: bool = False

    # The size of the job.
    population_size: Annotated[int, Field(ge=1, le=10_000_000)]
    generations: Generations
    restart_every: Generations | None
    episodes: Episodes
    enough_steps: StepLimit | None = None
    hard_share: Share
    validation_episodes: Episodes
    test_episodes: Episodes
    validation_steps: StepLimit | None = None
    test_steps: StepLimit | None = None
    max_steps: StepLimit
    training_steps: StepLimit | None
    short_steps: StepLimit | None = None
    validation: Rounds = field(default_factory=Rounds)
    drills: Drills
    self_play: SelfPlaySettings = field(default_factory=SelfPlaySettings)
    archive: ArchiveSettings = field(default_factory=ArchiveSettings)

    # When it stops.
    target_score: Annotated[float, Field(ge=-1e18, le=1e18)] | Literal["auto"] | None
    max_seconds: Annotated[float, Field(ge=0.001, le=1_000_000_000)] | None
    max_live_steps: Annotated[int, Field(ge=1, le=10**18)] | None = None
    until_proved: bool
    proof_states: Annotated[int, Field(ge=1, le=10**12)]

    # What it shows.
    gif_seconds: Annotated[float, Field(ge=0, le=600)] = 8.0
    watch: bool = False
    watch_after: Annotated[int, Field(ge=0, le=1_000_000_000)] = 0
    watch_every: Generations = 1
    watch_only_best: bool = False
    watch_seconds: Annotated[float, Field(ge=0.1, le=1_000_000)] = 10.0

    seed: Annotated[int, Field(ge=0, le=2**63 - 1)]
    name: Annotated[str, Field(min_length=1, max_length=200)] | None
    device: Literal["auto", "cpu", "cuda"]
    engine: Literal["auto", "tensor", "fused", "gym"]
    threads: Annotated[int, Field(ge=1, le=256)] | None

    data: str | None = None
    init_from: str | None
    against: str | None = None
    rival: Any = field(default=None, compare=False, repr=False, metadata={"unstored": True})
    # Where this job's files go. No checkpoint holds these, so that none can choose a path.
    resume: str | None = field(default=None, compare=False, metadata={"unstored": True})
    run_dir: str | None = field(default=None, compare=False, metadata={"unstored": True})

    @staticmethod
    def parse(data: Any) -> "Config":
        if isinstance(data, Mapping):
            if key := min(data.keys() & {"resume", "run_dir", "rival"}, default=None):
                raise unknown_key(key, [])
            if data.get("engine") == "graphs":  # which runs stored by older versions may name
                data = {**data, "engine": "auto"}
        return parse(Config, data)

    def __post_init__(self) -> None:
        network = self.network  # which refuses a model that doesn't fit the game
        self._check_players()
        if self.population_size == 1 and self.init_from is None:
            raise BadInput("population_size must be at least 2: selection needs a choice")
        self.algo.check(self.population_size, network)
        if self.normalise and not network.can_fold:
            raise BadInput(f"normalise=true is not for model={self.model.name}; scale in `forward`")
        self._check_counters()
        self._check_archive()
        if self.until_proved and not self.drills.kept:
            raise BadInput("until_proved=true keeps killing courses as drills; drills.kept is 0")
        if self.episodes_a_generation > MAX_EPISODES_A_GENERATION:
            raise BadInput(
                f"population_size x (episodes + drills.kept) is {self.episodes_a_generation:,}; "
                f"the limit is {MAX_EPISODES_A_GENERATION:,}"
            )
        if self.short_steps and (self.until_proved or isinstance(self.game, HardCourses)):
            raise BadInput("short_steps is not for a run with drills or proofs; try training_steps")
        if self.data == "":
            raise BadInput("this experiment needs data=FILE, a CSV of decisions to imitate")
        if self.data and network.memory:
            raise BadInput("data= has single decisions, so it can't train a network with memory")
        if self.data and self.until_proved:
            raise BadInput("until_proved=true is for play, and data= asks for imitation")

    def _check_players(self) -> None:
        name, count = self.game.name, players(self.game)
        if count not in (1, 2):
            raise BadInput(f"{name} sets players = {count!r}; a game has 1 or 2")
        if self.against and count == 1:
            raise BadInput(f"`against` is for a game of two players, and {name} has one")
        if count == 2 and (self.data or self.until_proved):
            key = "data=" if self.data else "until_proved=true"
            raise BadInput(f"{key} is for a game of one player, and {name} has two")

    def _check_archive(self) -> None:
        self.archive.check()
        if not self.archive.measures:
            if self.algo.breeds_from_the_archive or self.algo.novelty:
                facts = self.game.outcome(self.game.reset(Courses.test(1), 1)).counters
                known = ", ".join(["score", "steps", *facts])
                who = f"algo={self.algo.name}"
                if self.algo.novelty and self.algo.name != "novelty":
                    who = "algo.novelty"
                raise BadInput(
                    f"{who} needs archive.measures, the names of some of the "
                    f"game's counters; {self.game.name} has {known}"
                )
            return
        others = {
            "data=": self.data,
            "until_proved": self.until_proved,
            "short_steps": self.short_steps,
        }
        if key := next(filter(others.get, others), None):
            raise BadInput(f"archive.measures is not for a run with {key}")
        if self.is_self_play:
            raise BadInput(
                "archive.measures needs against=, since fitness in self-play doesn't last"
            )
        if not isinstance(self.game, FunctionGame):  # whose counters show only when it is called
            self.archive.chosen_from(self.game.outcome(self.game.reset(Courses.test(1), 1)))

    def new_archive(self, device: torch.device) -> Archive:
        """An empty one. The game's `outcome_bounds` fill in open ranges and an open floor."""
        game, settings = self.game, self.archive
        bounds = game.outcome_bounds(self.max_steps) if hasattr(game, "outcome_bounds") else {}
        given = settings.ranges or [None] * len(settings.measures)
        ranges = tuple(
            ends or bounds.get(name) for name, ends in zip(settings.measures, given, strict=True)
        )
        if settings.floor is None and self.fitness == "score" and "score" in bounds:
            settings = replace(settings, floor=bounds["score"][0])
        return Archive(replace(settings, ranges=ranges), self.network.size, device)

    def _check_counters(self) -> None:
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

    @functools.cached_property
    def network(self) -> Network:
        return self.senses.applied_to(network_for(self.game, self.model), self.game)

    def as_trained(self, genomes: Tensor) -> Tensor:
        """Genomes [P, D] with no weight on the inputs that `senses` hides or ignores."""
        network, ignored = self.network, self.senses.places("ignore", self.game)
        if ignored and not network.is_users_code:
            network = replace(network, hidden_inputs=(*network.hidden_inputs, *ignored))
        return network.with_inputs_hidden(genomes)

    def players(self, genomes: Tensor) -> Population:
        """Genomes [P, D], or one [D], for an engine to play.

        In a game of two they meet the fixed opponent, or if there is none, themselves.
        """
        population = Population(self.network, torch.atleast_2d(genomes))
        return population.against(self.opponent) if sides(self.game) else population

    def tested(self, genomes: Tensor) -> Population:
        """As `players`, but self-play is tested against a random player: a mirror tells nothing."""
        population = self.players(genomes)
        return (
            population.against(Opponent.random(self.network)) if self.is_self_play else population
        )

    @property
    def is_self_play(self) -> bool:
        return bool(sides(self.game)) and self.against is None

    @property
    def fitness_is_relative(self) -> bool:
        """To opponents or to earlier behaviours, so that two generations' can't be compared."""
        return self.is_self_play or bool(self.algo.novelty)

    @functools.cached_property
    def opponent(self) -> Opponent | None:
        """The fixed one."""
        if self.against in (None, RANDOM):
            return Opponent.random(self.network) if self.against else None
        if not self.rival:
            raise BadInput("`against` must be given to `configure`, which opens that run")
        return Opponent(str(self.against), self.rival.network(self.game), self.rival.genome)

    def module(self, genome: Tensor) -> nn.Module:
        """A genome [D] as the plain module that users get, which takes the game's observations."""
        module, game = self.network.plain(genome), self.game
        return game.with_reader(self.network, module) if isinstance(game, PythonGame) else module

    @property
    def operators(self) -> dict[str, Own]:
        return {key: own for key in OPERATORS if (own := getattr(self, key))}

    @property
    def own_parts(self) -> list[Own]:
        """The user's own code that only trains, which is all of it but a model."""
        parts = (self.fitness, *self.operators.values(), getattr(self.algo, "code", None))
        return [part for part in parts if isinstance(part, Own)]

    @property
    def plays_together(self) -> bool:
        return isinstance(self.game, FunctionGame) and self.game.together

    @property
    def training_limit(self) -> int:
        """The most steps of a training episode."""
        return min(self.training_steps or self.max_steps, self.max_steps)

    @property
    def episodes_a_generation(self) -> int:
        return self.population_size * (self.episodes + self.drills.kept)

    @property
    def label(self) -> str:
        return self.name or f"{self.game.name}-{self.model.name}"

    def portable(self) -> "Config":
        """This config, without any need for a GPU that this machine lacks."""
        if torch.cuda.is_available():
            return self
        return replace(self, device="auto" if self.device == "cuda" else self.device)


def observation_keys(game: Game) -> tuple[str, ...]:
    """The settings that change what a network sees, and not the rules."""
    return getattr(game, "observation_keys", ("observation",))
