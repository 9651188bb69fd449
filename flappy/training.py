"""The generation loop: ask, play, validate, tell, report."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor

from flappy.analysis.evaluation import Evaluation, evaluate
from flappy.assembly import (
    attempt_at,
    make_objective,
    make_strategy,
    prepare_engine,
    settled,
    stored_strategy,
)
from flappy.config import Config
from flappy.engines.base import Engine
from flappy.errors import BadInput
from flappy.objectives.base import Findings
from flappy.objectives.champion import Champion
from flappy.policies import Population
from flappy.runs.report import Report, Snapshot, Totals, statistics


class Training:
    def __init__(self, config: Config, start: Tensor | None = None) -> None:
        """`start` is a genome [D] to begin from."""
        self.engine = prepare_engine(config)
        self.config = config = settled(config, self.engine)
        self.strategy = make_strategy(config, self.engine.device, 0, start)
        self.objective = make_objective(config, self.engine)
        self.champion: Champion | None = None
        self.totals = Totals()

    def generations(self) -> Iterator[Report]:
        """Train until `stop_reason`, reporting each generation."""
        self._began = time.perf_counter() - self.totals.seconds
        while self.stop_reason() is None:
            yield self._generation()

    def _generation(self) -> Report:
        generation = self.totals.generations + 1
        attempt, played = attempt_at(self.config, generation - 1)
        if attempt and not played:  # restart_every
            self.strategy = make_strategy(self.config, self.engine.device, attempt)

        genomes = self.strategy.ask()
        scored = self.objective.score(genomes, generation, self.strategy.favourite)
        rival = self.objective.challenger(scored, self.champion, generation)
        if rival and (self.champion is None or rival.record.rank > self.champion.record.rank):
            self.champion = rival
        if self.champion is None:
            raise BadInput(f"fitness={self.config.fitness} is NaN for every individual")
        self.strategy.tell(scored.fitness)

        self.totals = Totals(
            generations=generation,
            seconds=time.perf_counter() - self._began,
            live_steps=self.totals.live_steps + scored.live_steps,
            rollout_seconds=self.totals.rollout_seconds + scored.rollout_seconds,
        )
        return Report(
            statistics(scored, self.strategy.mutation_size, self.champion),
            genomes=genomes,
            fitness=scored.fitness.cpu().numpy(),
            steps_per_second=scored.live_steps / (scored.rollout_seconds or 1),
            new_champion=self.champion is rival,
            note=self.objective.note,
            snapshot=self.snapshot(),
        )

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
        return None

    def test(self) -> tuple[Evaluation, Findings]:
        """The champion on the test courses, and whatever else the objective has to say of it."""
        config = self.config
        assert self.champion
        player = Population(config.network, self.champion.genome[None])
        result = evaluate(self.engine, player, config.test_episodes, config.max_steps)
        return result, self.objective.findings(self.champion)

    def snapshot(self) -> Snapshot:
        strategy, objective = self.strategy.state_dict(), self.objective.state_dict()
        return Snapshot(self.config, self.totals, self.champion, strategy, objective)

    def move_to(self, engine: Engine) -> None:
        """Go on with another engine, on the same device."""
        state, self.engine = self.objective.state_dict(), engine
        self.objective = make_objective(self.config, engine)
        self.objective.load_state_dict(state)

    def restore(self, snapshot: Snapshot) -> None:
        self.totals, self.champion = snapshot.totals, snapshot.champion
        self.strategy = stored_strategy(snapshot, self.engine.device)
        self.objective.load_state_dict(snapshot.objective)
        if self.champion and self.config.target_score != snapshot.config.target_score:
            self.champion = self.objective.revalidate(self.champion)
