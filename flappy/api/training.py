"""Configuring and training. Settings are the command line's keys, as keyword arguments."""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from types import FunctionType
from typing import Any

from torch import nn

from flappy.config.compose import as_settings
from flappy.config.own_parts import labelled
from flappy.config.schema import Config
from flappy.config.yaml_files import RUN_DIR
from flappy.engines.function_game import MADE, Function, FunctionGame
from flappy.errors import BadInput
from flappy.gymnasium.environment import with_gymnasium
from flappy.plugins.labels import standing_in
from flappy.runs.folder import find_last
from flappy.runs.report import Report
from flappy.system.torch_state import TorchState, standard_torch
from flappy.training.callbacks import Callback
from flappy.training.callbacks.bar import progress_bars
from flappy.training.planning import Folder, plan, stored_config
from flappy.training.run import Run
from flappy.workers.pool import closing_workers

Listener = Callable[[Report], None]


@closing_workers()
def configure(config_dir: Folder = None, **settings: Any) -> Config:
    """Return the checked config that `flappy train` would make of the same settings.

    `config_dir` is a folder of your own files. Each setting is a key of `flappy train`; a group
    such as `game` takes a file's name, or a dict of values. `game` also takes a `Function`; or a
    Gymnasium environment, its class, or a function that makes one. `fitness`, `selection`,
    `crossover`, `mutation`, `algo` and `model` also take your own code. Bad input raises
    `BadInput`.
    """
    settings |= _own_game(settings)
    model = settings.get("model")
    with standing_in("model", model if callable(model) else None):
        return plan(as_settings(labelled(settings)), config_dir).single_config()


def _own_game(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that stand for a `game=` that is code. It takes the place of a resumed run's."""
    game, run = settings.get("game"), settings.get("resume")
    is_an_environment = callable(game) or hasattr(game, "unwrapped")
    stored = None
    if run and (is_an_environment or (MADE and game is None)):
        with suppress(BadInput):  # `plan` says what is wrong
            stored = stored_config(find_last(os.fspath(run))).game
    if game is None and isinstance(stored, FunctionGame) and stored.code.code:
        game = stored.code.code.redefined
    if isinstance(game, Function):
        return {"game": "function", "game.code": game.label}
    if not is_an_environment:
        return {}
    if isinstance(game, FunctionType) and not any(
        key.startswith("game.kwargs") for key in settings
    ):
        try:
            inspect.signature(game).bind()
        except TypeError:
            raise BadInput(
                f"for game=, write flappy.Function({game.__name__}, inputs, outputs)"
            ) from None
    id = with_gymnasium("recipes").register_own(game, getattr(stored, "id", None))
    return {"game": "gym", "game.id": id}


@closing_workers()
def train(
    config: Config,
    run: Folder | bool = None,
    listener: Listener | None = None,
    progress: bool = True,
) -> nn.Module:
    """Train as `config` says, and return the champion as a plain module.

    `run` is a folder in which to leave the files that `flappy train` does; True makes a new one in
    outputs/. Without it, only a run that is interrupted is saved there. `listener` is called with
    each generation's `Report`. `progress` shows a bar, in a notebook or a terminal.
    """

    if not isinstance(config, Config):
        raise BadInput("train takes a config, such as flappy.configure(game=...) gives")
    if not isinstance(run, bool | None):
        config = replace(config, run_dir=as_settings({RUN_DIR: run})[RUN_DIR])
    listeners: list[Callback] = [_Listening(listener)] if listener else []
    with standard_torch():
        job = Run(config, new_folder=run is True, has_listener=bool(listener))
        listeners += progress_bars(job.trainer) if progress and not config.watch else []
        return config.module(job.fit(*listeners).genome)


def resume(
    run: str | os.PathLike, listener: Listener | None = None, progress: bool = True, **settings: Any
) -> nn.Module:
    """Go on with the run in the folder `run`, with changed `settings`, and return its champion."""

    return train(configure(resume=run, **settings), listener=listener, progress=progress)


class _Listening(Callback):
    """The user's own code runs under their own torch settings."""

    def __init__(self, listener: Listener) -> None:
        self._listener, self._theirs = listener, TorchState.now()

    def on_generation(self, report: Report) -> None:
        with self._theirs.applied():
            self._listener(report)
