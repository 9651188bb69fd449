"""The generation loop: ask, play, validate, tell, report."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from flappy import memory, seeds
from flappy.config import Config
from flappy.engines import make_engine
from flappy.engines.base import Engine
from flappy.errors import BadInput, Unsupported
from flappy.evolution.base import Search, Strategy
from flappy.evolution.champion import Champion
from flappy.evolution.imitation import Imitation
from flappy.evolution.objective import Objective
from flappy.evolution.self_play import ProvedPlay, SelfPlay
from flappy.policies import Population
from flappy.runs.report import Report, Snapshot, Totals, statistics


def prepare_engine(config: Config) -> Engine:
    """Refuse a job that can't run here, and compile what it needs."""
    memory.check_fits(config, torch.device("cpu"))
    nobody = Population(config.network, torch.zeros(1, config.network.size))
    engine = make_engine(config.game, nobody, config.engine, config.device, config.threads)
    memory.check_fits(config, engine.device)
    if config.until_proved:
        try:
            config.game.compile_prover(nobody)
        except Unsupported as reason:
            raise BadInput(f"until_proved=true needs a proof, but {reason}") from None
    return engine


class Training:
    def __init__(self, config: Config, start: Tensor | None = None) -> None:
        """`start` is a genome [D] to begin from."""
        self.config = config
        self.engine = prepare_engine(config)
        self.strategy = _strategy(config, self.engine.device, 0, start)
        kind = Imitation if config.data else ProvedPlay if config.until_proved else SelfPlay
        self.objective: Objective = kind(config, self.engine)
        self.champion: Champion | None = None
        self.totals = Totals()

    def generations(self) -> Iterator[Report]:
        """Train until `stop_reason`, reporting each generation."""
        self._began = time.perf_counter() - self.totals.seconds
        while self.stop_reason() is None:
            generation = self.totals.generations + 1
            scored = self.objective.score(self.strategy.ask(), generation)
            scored = scored._replace(favourite=self.strategy.favourite)
            rival = self.objective.challenger(scored, self.champion, generation)
            if rival and (self.champion is None or rival.record.rank > self.champion.record.rank):
                self.champion = rival
            if self.champion is None:
                raise BadInput(f"fitness={self.config.fitness} is NaN for every individual")
            self.strategy.tell(scored.fitness)
            mutation_size = self.strategy.mutation_size
            attempt, played = _attempt(self.config, generation)
            if played == 0:
                self.strategy = _strategy(self.config, self.engine.device, attempt)

            self.totals = Totals(
                generations=generation,
                seconds=time.perf_counter() - self._began,
                live_steps=self.totals.live_steps + scored.live_steps,
                rollout_seconds=self.totals.rollout_seconds + scored.rollout_seconds,
            )
            yield Report(
                statistics(scored, mutation_size, self.champion),
                genomes=scored.genomes,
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

    def snapshot(self) -> Snapshot:
        strategy, objective = self.strategy.state_dict(), self.objective.state_dict()
        return Snapshot(self.config, self.totals, self.champion, strategy, objective)

    def restore(self, snapshot: Snapshot) -> None:
        self.totals, self.champion = snapshot.totals, snapshot.champion
        self.strategy = stored_strategy(snapshot, self.engine.device)
        self.objective.load_state_dict(snapshot.objective)
        if self.champion and self.config.target_score != snapshot.config.target_score:
            self.champion = self.objective.revalidate(self.champion)


def stored_strategy(snapshot: Snapshot, device: torch.device) -> Strategy:
    attempt, played = _attempt(snapshot.config, snapshot.totals.generations)
    strategy = _strategy(snapshot.config, device, attempt)
    strategy.load_state_dict(snapshot.strategy, played)
    return strategy


def _attempt(config: Config, generations: int) -> tuple[int, int]:
    """How many restarts these generations hold, and how many came after the last."""
    return divmod(generations, config.restart_every) if config.restart_every else (0, generations)


def _strategy(
    config: Config, device: torch.device, attempt: int, start: Tensor | None = None
) -> Strategy:
    seed = seeds.derive(config.seed, "restart", attempt) if attempt else config.seed
    return config.algo.strategy(Search(config.network, config.population_size, seed, device, start))
