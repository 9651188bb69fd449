"""The generation loop: ask, play, validate, tell, report. `Trainer._generation` is all of it."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.analysis.evaluation import Evaluation, play_the_test
from flappy.config.schema import Config
from flappy.engines import Engine
from flappy.errors import BadInput, blaming
from flappy.evolution import Search
from flappy.evolution.fitness import score_then_steps
from flappy.evolution.own_strategy import OwnAlgorithm
from flappy.evolution.restarts import Restarts
from flappy.evolution.strategy import stored_like
from flappy.games import Courses
from flappy.networks import Population
from flappy.plugins import saved_state
from flappy.plugins.labels import Own, require
from flappy.runs import checkpoints, folder, history
from flappy.runs.report import Champion, Record, Report, Snapshot, Statistics, Totals
from flappy.system import deadline
from flappy.system.deadline import OutOfTime
from flappy.training.audit import Audit
from flappy.training.diversity import Diversity, diversity_for
from flappy.training.normaliser import Normaliser
from flappy.training.objectives import make_objective
from flappy.training.objectives.objective import Findings, Scored
from flappy.training.preflight import prepare_engine

_DIVERSITY_SAMPLE = 32  # individuals
_FIRST_PATIENCE = 2  # more seconds for the first generation, since a run needs a champion
_FALLBACK_PLAYERS, _FALLBACK_STEPS = 256, (16, 256, 4096)


class Trainer:
    """A strategy, an objective and the champion so far.

    `start` is a genome [D] to begin from. A listener may change the rules between generations.
    """

    def __init__(
        self, config: Config, start: Tensor | None = None, has_listener: bool = False
    ) -> None:
        require(config.own_parts)
        self.engine, self._has_listener = prepare_engine(config, has_listener), has_listener
        self.may_change = has_listener or bool(config.own_parts)  # the rules, by a user's code
        if torch.cuda.is_available():  # each device breeds from its own stream, so a run keeps one
            device: Any = self.engine.device.type
            config = replace(config, device=device)
        self.config = config
        self._normaliser = Normaliser(config)
        if start is not None and config.normalise:
            self._normaliser.watch(self.engine, start[None], 0)
            start = self._normaliser.scaled(start[None])[0]
        self.diversity = diversity_for(config, self.engine.device)
        self.restarts = _new_search(
            config, self.engine.device, self._normaliser, self.diversity, start
        )
        self.objective = make_objective(config, self.engine, self._begin)
        self.audit = Audit(config, self.engine, self.objective)
        self.champion: Champion | None = None
        self.totals, self._grace = Totals(), 1 + (config.max_seconds or math.inf) / 10  # seconds
        self.activity = "starting"  # for a progress display

    def generations(self, agreed: Callable[[bool], bool] = bool) -> Iterator[Report]:
        """Train until `stop_reason`, reporting each generation. `agreed` is for ranks to decide."""
        self._began = time.perf_counter() - self.totals.seconds
        while not (agreed(bool(self.stop_reason())) and agreed(self._stop_confirmed())):
            patience = 0 if self.champion else _FIRST_PATIENCE
            try:
                with deadline.within(self._time_limit() + patience):
                    report = self._generation()
            except OutOfTime:
                self._give_up_the_generation()
                continue
            yield report
            if self._has_listener and self.champion:
                champion, coming = self.champion, report.generation + 1
                with self.overtime():
                    self.champion = self.audit.after_users_code(champion, coming, listener=True)

    def _generation(self) -> Report:
        generation, before = self.totals.generations + 1, self.champion
        self._begin(f"playing generation {generation:,}")
        strategy = self.restarts.next_strategy()  # a new one, if the search has stalled

        genomes = strategy.ask()  # [P, D]
        scored = self._score(genomes, generation, strategy.favourite)
        champion = self._choose_champion(scored, generation)
        fitness = self.diversity.record(scored)  # in the archive, if there is one
        self.restarts.tell(fitness, scored.outcome)  # which calls `strategy.tell`
        self.champion = champion
        self.totals = Totals(
            generations=generation,
            seconds=time.perf_counter() - self._began,
            live_steps=self.totals.live_steps + scored.live_steps,
            rollout_seconds=self.totals.rollout_seconds + scored.rollout_seconds,
        )
        weights = self.config.network.common_weights(genomes)
        own = {**self.objective.measures, **self.diversity.measures}
        return Report(
            _statistics(weights, scored, strategy.mutation_size, champion),
            genomes=scored.genomes,
            fitness=scored.fitness.cpu().numpy(),
            steps_per_second=scored.live_steps / (scored.rollout_seconds or 1),
            new_champion=before is None or champion.genome is not before.genome,
            note=self.objective.note,
            notices=(strategy.notice, *self.diversity.notices),
            measures={**own, **strategy.measures, **strategy.history_columns},
            history_columns=history.checked_columns({**own, **strategy.history_columns}),
            snapshot=self.snapshot(),
        )

    def _score(self, genomes: Tensor, generation: int, favourite: int | None) -> Scored:
        normaliser, watched = self._normaliser, 0
        if self.config.operators or isinstance(self.config.algo, OwnAlgorithm):
            self.engine.refresh()  # they may have changed the rules
        if normaliser.due(generation):
            watched = normaliser.watch(self.engine, normaliser.in_game_units(genomes), generation)
        scored = self.objective.score(self._players(genomes), generation, favourite)
        return scored._replace(live_steps=scored.live_steps + watched)

    def _choose_champion(self, scored: Scored, generation: int) -> Champion:
        champion, steps = self.champion, self.totals.live_steps
        if champion and self.config.own_parts:
            champion = self.audit.after_users_code(champion, generation, listener=False)
        if not (champion := self.objective.choose_champion(scored, champion, generation)):
            raise BadInput(f"fitness={self.config.fitness} is NaN for every individual")
        return self.audit.after_a_generation(champion, steps, steps + scored.live_steps)

    def _stop_confirmed(self) -> bool:
        """Check the champion's figures. If they were wrong, it may not have met the goal."""
        assert self.champion
        self.activity = "checking the champion"
        with self.off_the_clock(), self.overtime():
            self.champion = self.audit.before_reporting(self.champion, self.may_change, self._grace)
        return bool(self.stop_reason())

    def _time_limit(self) -> float:
        """The seconds until the generation in progress is given up: a little past `max_seconds`."""
        return (self.config.max_seconds or 0) + self._grace - (time.perf_counter() - self._began)

    def overtime(self, least: float = 0) -> AbstractContextManager[None]:
        """A deadline for work that is done even when the time is up, such as the test."""
        return deadline.within(max(self._time_limit(), self._grace, least))

    def _give_up_the_generation(self) -> None:
        """End a generation that ran out of time. With no champion yet, pick one in short games."""
        config, spent = self.config, time.perf_counter() - self._began
        self.totals = replace(self.totals, seconds=max(spent, config.max_seconds or 0))
        if self.champion:
            return
        genomes, best = self._players(self.restarts.strategy.ask()[:_FALLBACK_PLAYERS]), 0
        players, course = config.players(genomes), Courses.training(1, config.seed, 1)
        with self.overtime(), suppress(OutOfTime):
            for steps in _FALLBACK_STEPS:
                outcome = self.engine.play(players, course, min(steps, config.max_steps))
                best = int(score_then_steps(outcome).argmax())
        with self.overtime():
            unknown = Champion(genomes[best].cpu().clone(), Record(0, 0, 0, 0))
            self.champion = self.objective.revalidate(unknown)

    def _players(self, genomes: Tensor) -> Tensor:
        return self.config.as_trained(self._normaliser.in_game_units(genomes))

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

    def test(self) -> Evaluation | None:
        """Play the champion on the test courses; under `max_seconds`, on as many as finish."""
        config = self.config
        assert self.champion
        player = config.tested(self.champion.genome)
        sizes = (config.test_episodes, config.max_steps)
        with self.overtime(), suppress(OutOfTime):
            return play_the_test(self.engine, player, *sizes, 0, self._begin, config.test_steps)
        return None

    def findings(self) -> Findings:
        assert self.champion
        with self.overtime():
            of_the_champion = self.objective.findings(self.champion)
        with self.overtime():
            return of_the_champion.joined(self.diversity.findings(self.objective))

    def snapshot(self) -> Snapshot:
        strategy = self.restarts.state_dict() | self._normaliser.state_dict()
        strategy |= self.diversity.state_dict()
        if parts := saved_state.of_parts(self._functions):
            strategy["parts"] = parts
        objective = self.objective.state_dict()
        return Snapshot(self.config, self.totals, self.champion, strategy, objective)

    def restore(self, snapshot: Snapshot) -> None:
        self.totals, self.champion = snapshot.totals, snapshot.champion
        self._began = time.perf_counter() - self.totals.seconds
        self.restarts.load_state_dict(snapshot.strategy, snapshot.totals.generations)
        self._normaliser.load_state_dict(snapshot.strategy)
        self.diversity.load_state_dict(snapshot.strategy)
        saved_state.load_into_parts(
            self._functions, snapshot.strategy.get("parts"), self.engine.device
        )
        self.objective.load_state_dict(snapshot.objective)

    def revalidate_restored(self, stored: Config) -> bool:
        """Measure a restored champion again, by this config's target. Has its score moved?"""
        if not (champion := self.champion):
            return False
        with self.overtime():
            self.champion = self.audit.before_reporting(champion, True, self._grace)
        before, now = champion.record, self.champion.record
        if (stored.target_score, stored.fitness) != (self.config.target_score, self.config.fitness):
            self.objective.forget_who_was_tried()
        return bool(before.courses) and not math.isclose(before.score, now.score, rel_tol=1e-4)

    @property
    def _functions(self) -> list[Own]:
        """The user's fitness and operators. Their strategy saves its own state."""
        return [part for part in self.config.own_parts if part.kind != "algo"]

    def move_to(self, engine: Engine) -> None:
        """Go on with another engine, on the same device."""
        state, self.engine = self.objective.state_dict(), engine
        self.objective = make_objective(self.config, engine, self._begin)
        self.objective.load_state_dict(state)
        self.audit = Audit(self.config, engine, self.objective)


def stored_flock(checkpoint: Path) -> Population:
    """The population in the last.pt of this checkpoint's run."""
    snapshot = checkpoints.load_last(last := folder.find_last(str(checkpoint))).snapshot
    with blaming(last):
        return snapshot.config.players(snapshot.config.as_trained(_next_genomes(snapshot)))


def _next_genomes(snapshot: Snapshot) -> Tensor:
    """The genomes [P, D] that the run's strategy would play next, if it did not restart."""
    config = snapshot.config
    normaliser, cpu = Normaliser(config), torch.device("cpu")
    normaliser.load_state_dict(snapshot.strategy)
    if isinstance(config.algo, OwnAlgorithm):  # with no need of its code, those that it played last
        blank = torch.empty(config.population_size, config.network.size)
        return normaliser.in_game_units(stored_like(snapshot.strategy, "played", blank))
    (diversity := diversity_for(config, cpu)).load_state_dict(snapshot.strategy)
    restarts = _new_search(config, cpu, normaliser, diversity)
    restarts.load_state_dict(snapshot.strategy, snapshot.totals.generations)
    return normaliser.in_game_units(restarts.strategy.ask())


def _new_search(
    config: Config,
    device: torch.device,
    normaliser: Normaliser,
    diversity: Diversity,
    start: Tensor | None = None,
) -> Restarts:
    given = (config.network, config.population_size, config.seed, device, start, config.operators)
    search = Search(*given, diversity.archive, normaliser.scaled)
    algo = config.algo.without_stalls() if config.fitness_is_relative else config.algo
    return Restarts(algo, search, config.restart_every)


def _statistics(
    weights: Tensor, scored: Scored, mutation_size: float, champion: Champion
) -> Statistics:
    """Sum up a generation. It uses NumPy, whose sums don't depend on the thread count."""
    fitness = scored.fitness.cpu().numpy()
    scores = scored.outcome.score.cpu().numpy().mean(1, np.float64)
    values = fitness[np.isfinite(fitness)]
    sample = weights[:: math.ceil(len(weights) / _DIVERSITY_SAMPLE)].cpu().numpy()
    return Statistics(
        best=float(scores.max()),
        mean=float(scores.mean()),
        worst=float(scores.min()),
        best_fitness=float(values.max()) if len(values) else np.nan,
        mean_fitness=float(values.mean()) if len(values) else np.nan,
        survival=float(scored.outcome.survived.cpu().numpy().mean()),
        mutation_size=mutation_size,
        diversity=float(sample.std(0).mean()),
        live_steps=scored.live_steps,
        champion_score=champion.record.score,
        champion_courses=champion.record.courses,
    )
