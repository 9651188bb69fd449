"""The generation loop: ask, play, validate, tell, report. `Trainer._generation` is all of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.analysis.evaluation import Evaluation, evaluate
from flappy.checks.errors import BadInput
from flappy.checks.own import require
from flappy.config.schema import Config
from flappy.engines import Engine
from flappy.evolution import Search
from flappy.evolution.base import stored_like
from flappy.evolution.own import OwnAlgorithm
from flappy.evolution.restarts import Restarting
from flappy.models import Population
from flappy.runs.report import Champion, Report, Snapshot, Statistics, Totals
from flappy.training.normaliser import Normaliser
from flappy.training.objectives import make_objective
from flappy.training.objectives.base import Scored
from flappy.training.preflight import prepare_engine

_DIVERSITY_SAMPLE = 32  # individuals


class Trainer:
    """A strategy, an objective and the champion so far. `start` is a genome [D] to begin from."""

    def __init__(self, config: Config, start: Tensor | None = None) -> None:
        require(config.own_parts)
        self.engine = prepare_engine(config)
        if torch.cuda.is_available():  # each device breeds from its own stream, so a run keeps one
            device: Any = self.engine.device.type
            config = replace(config, device=device)
        self.config = config
        self._normaliser = Normaliser(config)
        if start is not None and config.normalise:
            self._normaliser.watch(self.engine, start[None], 0)
            start = self._normaliser.scaled(start[None])[0]
        self.strategy = _new_strategy(config, self.engine.device, start)
        self.objective = make_objective(config, self.engine, self._begin)
        self.champion: Champion | None = None
        self.totals = Totals()
        self.activity = "starting"  # for a progress display

    def generations(self) -> Iterator[Report]:
        """Train until `stop_reason`, reporting each generation."""
        self._began = time.perf_counter() - self.totals.seconds
        while self.stop_reason() is None:
            yield self._generation()

    def _generation(self) -> Report:
        generation, before = self.totals.generations + 1, self.champion
        self._begin(f"playing generation {generation:,}")
        genomes = self.strategy.ask()  # [P, D]
        scored = self._score(genomes, generation)
        self.champion = self.objective.choose_champion(scored, before, generation)
        if self.champion is None:
            raise BadInput(f"fitness={self.config.fitness} is NaN for every individual")
        self.strategy.tell(scored.fitness)

        weights = self.config.network.common_weights(genomes)
        self.totals = Totals(
            generations=generation,
            seconds=time.perf_counter() - self._began,
            live_steps=self.totals.live_steps + scored.live_steps,
            rollout_seconds=self.totals.rollout_seconds + scored.rollout_seconds,
        )
        return Report(
            _statistics(weights, scored, self.strategy.mutation_size, self.champion),
            genomes=scored.genomes,
            fitness=scored.fitness.cpu().numpy(),
            steps_per_second=scored.live_steps / (scored.rollout_seconds or 1),
            new_champion=before is None or self.champion.genome is not before.genome,
            note=self.objective.note,
            notice=self.strategy.notice,
            measures=self.strategy.measures,
            snapshot=self.snapshot(),
        )

    def _score(self, genomes: Tensor, generation: int) -> Scored:
        normaliser, watched = self._normaliser, 0
        if normaliser.due(generation):
            watched = normaliser.watch(self.engine, normaliser.in_game_units(genomes), generation)
        players = self.config.network.blinded(normaliser.in_game_units(genomes))
        scored = self.objective.score(players, generation, self.strategy.favourite)
        return scored._replace(live_steps=scored.live_steps + watched)

    def _begin(self, activity: str) -> None:
        self.activity = activity

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        paused = time.perf_counter()
        yield
        self._began += time.perf_counter() - paused

    def stop_reason(self) -> str | None:
        if self.champion is None:
            return None
        if reason := self.objective.reached(self.champion):
            return reason
        if self.totals.generations >= self.config.generations:
            return "generations"
        if self.config.max_seconds and self.totals.seconds >= self.config.max_seconds:
            return "time"
        if self.config.max_live_steps and self.totals.live_steps >= self.config.max_live_steps:
            return "steps"
        return None

    def test(self) -> Evaluation:
        """Play the champion on the test courses."""
        config = self.config
        assert self.champion
        player = Population(config.network, self.champion.genome[None])
        return evaluate(self.engine, player, config.test_episodes, config.max_steps, 0, self._begin)

    def snapshot(self) -> Snapshot:
        strategy = self.strategy.state_dict() | self._normaliser.state_dict()
        objective = self.objective.state_dict()
        return Snapshot(self.config, self.totals, self.champion, strategy, objective)

    def restore(self, snapshot: Snapshot) -> None:
        self.totals, self.champion = snapshot.totals, snapshot.champion
        self.strategy.load_state_dict(snapshot.strategy, snapshot.totals.generations)
        self._normaliser.load_state_dict(snapshot.strategy)
        self.objective.load_state_dict(snapshot.objective)
        aims = [(config.target_score, config.fitness) for config in (self.config, snapshot.config)]
        if self.champion and aims[0] != aims[1]:
            self.champion = self.objective.revalidate(self.champion)

    def move_to(self, engine: Engine) -> None:
        """Go on with another engine, on the same device."""
        state, self.engine = self.objective.state_dict(), engine
        self.objective = make_objective(self.config, engine, self._begin)
        self.objective.load_state_dict(state)


def stored_population(snapshot: Snapshot) -> Tensor:
    """The genomes [P, D] that the run's strategy would play next, if it did not restart."""
    config = snapshot.config
    normaliser, cpu = Normaliser(config), torch.device("cpu")
    normaliser.load_state_dict(snapshot.strategy)
    if isinstance(config.algo, OwnAlgorithm):  # with no need of its code, those that it played last
        blank = torch.empty(config.population_size, config.network.size)
        return normaliser.in_game_units(stored_like(snapshot.strategy, "played", blank))
    strategy = _new_strategy(config, cpu)
    strategy.load_state_dict(snapshot.strategy, snapshot.totals.generations)
    return normaliser.in_game_units(strategy.present.ask())


def _new_strategy(config: Config, device: torch.device, start: Tensor | None = None) -> Restarting:
    search = Search(
        config.network, config.population_size, config.seed, device, start, config.operators
    )
    return Restarting(config.algo, search, config.restart_every)


def _statistics(
    weights: Tensor, scored: Scored, mutation_size: float, champion: Champion
) -> Statistics:
    """Sum up a generation. It uses NumPy, whose sums don't depend on the thread count."""
    fitness, scores = scored.fitness, scored.scores.cpu().numpy().mean(1, np.float64)
    values = fitness[fitness.isfinite()].cpu().numpy()
    sample = weights[:: -(-len(weights) // _DIVERSITY_SAMPLE)].cpu().numpy()
    return Statistics(
        best=float(scores.max()),
        mean=float(scores.mean()),
        worst=float(scores.min()),
        best_fitness=float(values.max()) if len(values) else np.nan,
        mean_fitness=float(values.mean()) if len(values) else np.nan,
        survival=float(scored.survived.cpu().numpy().mean()),
        mutation_size=mutation_size,
        diversity=float(sample.std(0).mean()),
        live_steps=scored.live_steps,
        champion_score=champion.record.score,
        champion_courses=champion.record.courses,
    )
