"""The public Python API. Settings are the command line's keys, as keyword arguments."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor, nn

from flappy import assembly
from flappy.analysis import evaluation
from flappy.config import Config, Episodes
from flappy.contract import check_game
from flappy.engines import make_engine
from flappy.errors import BadInput
from flappy.games import register
from flappy.games.base import Game
from flappy.games.courses import MAX_TEST_SEED, Courses
from flappy.games.scenes import Art, Box, Scene
from flappy.games.state import ALIVE, WON, Outcome, State
from flappy.objectives.self_play import SelfPlay
from flappy.policies import Population
from flappy.presets import configure
from flappy.runs import checkpoints, folder
from flappy.runs.report import Report
from flappy.runs.writer import RunWriter
from flappy.settings import Between, parse_value
from flappy.training import Training
from flappy.view.onlookers import Camera

__all__ = [
    "ALIVE", "WON", "Arena", "Art", "BadInput", "Box", "Courses", "Game", "Outcome", "Scene",
    "State", "check_game", "configure", "evaluate", "load_champion", "register", "train",
]  # fmt: skip


def train(
    config: Config,
    run: str | os.PathLike | None = None,
    listener: Callable[[Report], None] = lambda report: None,
) -> nn.Sequential:
    """The champion. With a `run` folder, it also leaves the files that `flappy train` does."""
    start = None
    if config.init_from:
        start = _genome(load_champion(config.init_from)[0], config)
    training = Training(config, start)
    snapshot, listeners = training.snapshot(), [listener]
    with ExitStack() as stack:
        if run is not None:
            stack.enter_context(folder.claimed(Path(run)))
            writer = stack.enter_context(closing(RunWriter(Path(run), snapshot, None)))
            stack.callback(writer.save)  # after an exception too
            camera = Camera(config, training.engine, writer.add_film)
            listeners[:0] = [writer.add, camera.add]
        for report in training.generations():
            for listen in listeners:
                listen(report)
        if run is not None:
            test, findings = training.test()
            camera.film(training.champion)
            writer.finish(
                training.engine, str(training.stop_reason()), test.summary(), findings.summary
            )
    assert training.champion
    return config.network.plain(training.champion.genome)


def load_champion(run: str | os.PathLike | None = None) -> tuple[nn.Sequential, Config]:
    """From a run folder or a checkpoint; by default, the newest run."""
    config, champion = checkpoints.load_champion(
        folder.find_champion(None if run is None else os.fspath(run))
    )
    return config.network.plain(champion.genomes[0]), config.portable()


def evaluate(
    module: nn.Module, config: Config, episodes: int | None = None, seed: int = 0
) -> dict[str, Any]:
    """What `flappy evaluate --json` prints, for a module of the config's shape."""
    player = Population(config.network, _genome(module, config)[None])
    episodes = parse_value(
        Episodes, config.test_episodes if episodes is None else episodes, "episodes"
    )
    seed = parse_value(Annotated[int, Between(0, MAX_TEST_SEED)], seed, "seed")
    engine = make_engine(
        config.game, player, config.engine, config.device, config.threads, episodes
    )
    return evaluation.evaluate(engine, player, episodes, config.max_steps, seed).summary()


def _genome(module: nn.Module, config: Config) -> Tensor:
    """Weights alone would fit a network with another activation, and play quite differently."""
    network = config.network
    expected, given = (
        [type(layer).__name__ for layer in net.children()]
        for net in (network.plain(torch.zeros(network.size)), module)
    )
    if given != expected:
        raise BadInput(f"the config's model is {', '.join(expected)}, not {', '.join(given)}")
    try:
        return network.genome(module.state_dict()).cpu()
    except BadInput as error:
        raise BadInput(f"the module doesn't fit the config's model: {error}") from None


class Arena:
    """An engine and its training courses, for an ask/tell optimiser from elsewhere."""

    def __init__(self, config: Config) -> None:
        self._network, self._generation = config.network, 0
        self._engine = assembly.prepare_engine(config)
        self._objective = SelfPlay(config, self._engine)
        self.size = config.network.size  # D

    def fitness(self, genomes: Any) -> Tensor:
        """[P, D] in any kind of array -> [P] on the CPU, higher being better, on fresh courses."""
        self._generation += 1
        genomes = self._tensor(genomes, "P, ").to(self._engine.device)
        return self._objective.score(genomes, self._generation).fitness.cpu()

    def module(self, genome: Any) -> nn.Sequential:
        return self._network.plain(self._tensor(genome, ""))

    def _tensor(self, values: Any, rows: str) -> Tensor:
        tensor = torch.as_tensor(values if isinstance(values, Tensor) else np.array(values))
        if tensor.dim() != 1 + bool(rows) or tensor.shape[-1] != self.size or not len(tensor):
            raise BadInput(f"expected the shape [{rows}{self.size}], not {list(tensor.shape)}")
        return tensor.detach().float()
