"""The public Python API. Settings are the command line's keys, as keyword arguments."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from flappy.analysis import evaluation
from flappy.checks.errors import BadInput
from flappy.checks.own import standing_in
from flappy.checks.parsing import parse
from flappy.checks.plain import dump
from flappy.config.compose import as_settings
from flappy.config.own_parts import labelled
from flappy.config.schema import Config
from flappy.config.sections import Episodes
from flappy.config.source import RUN_DIR
from flappy.engines import make_engine
from flappy.environments.pool import closing_workers
from flappy.environments.recipes import OWN, register_own
from flappy.games.courses import MAX_TEST_SEED
from flappy.games.environment import Environment
from flappy.interop.opening import open_champion
from flappy.models import Population
from flappy.runs.folder import find_last
from flappy.runs.report import Report
from flappy.system.torch_state import TorchState, standard_torch
from flappy.training.callbacks import Callback
from flappy.training.objectives import make_objective
from flappy.training.preflight import prepare_engine
from flappy.training.run import Folder, Run, plan, stored_config

Listener = Callable[[Report], None]


@closing_workers()
def configure(config_dir: Folder = None, **settings: Any) -> Config:
    """Return the checked config that `flappy train` would make of the same settings.

    `config_dir` is a folder of your own files. Each setting is a key of `flappy train`; a group
    such as `game` takes a file's name, or a dict of values. `game` also takes a Gymnasium
    environment, its class, or a function that makes one. Bad input raises `BadInput`.
    """
    if callable(game := settings.get("game")) or hasattr(game, "unwrapped"):
        run, stored = settings.get("resume"), None
        if run:  # it takes the place of the run's own
            stored = getattr(stored_config(find_last(os.fspath(run))).game, "id", None)
        id = stored if stored and stored.startswith(OWN) else None
        settings |= {"game": "gym", "game.id": register_own(game, id)}
    model = settings.get("model")
    with standing_in("model", model if callable(model) else None):
        return plan(as_settings(labelled(settings)), config_dir).single_config()


@closing_workers()
def train(config: Config, run: Folder = None, listener: Listener | None = None) -> nn.Module:
    """Train as `config` says, and return the champion as a plain module.

    `run` is a folder in which to leave the files that `flappy train` does. `listener` is called
    with each generation's `Report`.
    """
    if run is not None:
        config = replace(config, run_dir=as_settings({RUN_DIR: run})[RUN_DIR])
    listeners = [_Listening(listener)] if listener else []
    with standard_torch():
        return _module(config, Run(config).fit(*listeners).genome)


def resume(run: str | os.PathLike, listener: Listener | None = None, **settings: Any) -> nn.Module:
    """Go on with the run in the folder `run`, with changed `settings`, and return its champion."""
    return train(configure(resume=run, **settings), listener=listener)


class _Listening(Callback):
    """The user's own code runs under their own torch settings."""

    def __init__(self, listener: Listener) -> None:
        self._listener, self._theirs = listener, TorchState.now()

    def on_generation(self, report: Report) -> None:
        with self._theirs.applied():
            self._listener(report)


@standard_torch()
def load_champion(run: str | os.PathLike | None = None) -> tuple[nn.Module, Config]:
    """Return the champion and config of a run folder or checkpoint; by default, the newest run."""
    config, champion, _ = open_champion(None if run is None else os.fspath(run))
    return _module(config, champion.genomes[0]), config.portable()


@closing_workers()
@standard_torch()
def evaluate(
    module: nn.Module, config: Config, episodes: int | None = None, seed: int = 0
) -> dict[str, Any]:
    """Play `module`, which must have the config's layers, on `episodes` test courses from `seed`.

    Returns the dict that `flappy evaluate --json` prints.
    """
    player = Population(config.network, _finite(config.network.genome_of(module))[None])
    episodes = parse(
        Episodes, config.test_episodes if episodes is None else dump(episodes), "episodes"
    )
    seed = parse(Annotated[int, Field(ge=0, le=MAX_TEST_SEED)], dump(seed), "seed")
    engine = make_engine(
        config.game, player, config.engine, config.device, config.threads, episodes
    )
    return evaluation.evaluate(engine, player, episodes, config.max_steps, seed).summary()


def _module(config: Config, genome: Tensor) -> nn.Module:
    module, game = config.network.plain(genome), config.game
    return game.with_reader(module) if isinstance(game, Environment) else module


def _finite(genomes: Tensor) -> Tensor:
    if not genomes.isfinite().all():
        raise BadInput("the weights hold NaN or infinity")
    return genomes


class Arena:
    """Gives fitness to an ask/tell optimiser from elsewhere. A genome has `size` numbers, D."""

    @standard_torch()
    def __init__(self, config: Config) -> None:
        if config.until_proved:
            raise BadInput("until_proved has no effect in an Arena, which only gives fitness")
        self._config, self._generation = config, 0
        self._engine = prepare_engine(config)
        self._objective = make_objective(config, self._engine, lambda activity: None)
        self._objective.state_dict()  # which reads any file of decisions
        self.size = config.network.size

    @standard_torch()
    def fitness(self, genomes: Any) -> Tensor:
        """Play an array of genomes [P, D] on fresh courses. Returns [P]; higher is better."""
        self._generation += 1
        genomes = self._tensor(genomes, "P, ").to(self._engine.device)
        return self._objective.score(genomes, self._generation).fitness.cpu()

    @standard_torch()
    def module(self, genome: Any) -> nn.Module:
        """Return one genome [D] as a plain module."""
        return _module(self._config, self._tensor(genome, ""))

    def _tensor(self, values: Any, rows: str) -> Tensor:
        tensor = torch.as_tensor(values if isinstance(values, Tensor) else np.array(values))
        if tensor.dim() != 1 + bool(rows) or tensor.shape[-1] != self.size or not len(tensor):
            raise BadInput(f"expected the shape [{rows}{self.size}], not {list(tensor.shape)}")
        return _finite(tensor.detach().float())
