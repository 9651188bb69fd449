"""The engine, the objective and the strategy that a config asks for."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from flappy import memory, seeds
from flappy.config import Config
from flappy.contract import check_game
from flappy.engines import make_engine
from flappy.engines.base import Engine
from flappy.errors import BadInput, Unsupported
from flappy.evolution.base import Search, Strategy
from flappy.games import BUILT_IN
from flappy.objectives.base import Objective
from flappy.objectives.imitation import Imitation
from flappy.objectives.self_play import ProvedPlay, SelfPlay
from flappy.policies import Population
from flappy.runs.report import Snapshot

_CHECKED_STEPS = 60


def prepare_engine(config: Config) -> Engine:
    """Refuse a job that can't run here, and compile what it needs."""
    memory.check_fits(config, torch.device("cpu"))
    if config.game.kind not in BUILT_IN:
        try:
            check_game(config.game, _CHECKED_STEPS)
        except AssertionError as rule:
            raise BadInput(f"{config.game.name} fails check_game: {rule}") from None
    nobody = Population(config.network, torch.zeros(1, config.network.size))
    place, episodes = (
        (config.engine, config.device, config.threads),
        config.population_size * config.episodes,
    )
    engine = make_engine(config.game, nobody, *place, episodes)
    memory.check_fits(config, engine.device)
    if config.until_proved:
        try:
            config.game.compile_prover(nobody)
        except Unsupported as reason:
            raise BadInput(f"until_proved=true needs a proof, but {reason}") from None
    return engine


def settled(config: Config, engine: Engine) -> Config:
    """Each device breeds from its own random stream, so a resume must not choose again."""
    device: Any = engine.device.type
    return replace(config, device=device) if torch.cuda.is_available() else config


def stored_strategy(snapshot: Snapshot, device: torch.device) -> Strategy:
    attempt, played = attempt_at(snapshot.config, snapshot.totals.generations)
    strategy = make_strategy(snapshot.config, device, attempt)
    strategy.load_state_dict(snapshot.strategy, played)
    return strategy


def make_objective(config: Config, engine: Engine) -> Objective:
    kind = Imitation if config.data else ProvedPlay if config.until_proved else SelfPlay
    return kind(config, engine)


def attempt_at(config: Config, generations: int) -> tuple[int, int]:
    """How many restarts these generations hold, and how many came after the last."""
    return divmod(generations, config.restart_every) if config.restart_every else (0, generations)


def make_strategy(
    config: Config, device: torch.device, attempt: int, start: Tensor | None = None
) -> Strategy:
    seed = seeds.derive(config.seed, "restart", attempt) if attempt else config.seed
    return config.algo.strategy(Search(config.network, config.population_size, seed, device, start))
