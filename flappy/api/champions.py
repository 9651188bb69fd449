"""Loading a champion, scoring it, and taking it elsewhere."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from torch import Tensor, nn

from flappy.analysis import evaluation, past_champions
from flappy.config.schema import Config
from flappy.config.sections import AnyModel, Episodes, Generations, Rival, network_for
from flappy.engines import make_engine
from flappy.engines.workers import job_for
from flappy.errors import BadInput, notify
from flappy.games.courses import MAX_TEST_SEED
from flappy.interop import onnx
from flappy.interop.opening import open_champion, with_opponent
from flappy.networks import Population
from flappy.parsing.checked import parse
from flappy.parsing.plain import dump
from flappy.plugins.labels import offer, standing_in
from flappy.plugins.lines import is_the_users
from flappy.runs import folder
from flappy.system.torch_state import standard_torch
from flappy.workers.function import callable_network
from flappy.workers.playing import Player
from flappy.workers.pool import closing_workers

Place = str | os.PathLike
TestSeed = Annotated[int, Field(ge=0, le=MAX_TEST_SEED)]


@standard_torch()
def load_champion(
    run: Place | None = None, generation: int | None = None, model: Any = None
) -> tuple[nn.Module, Config]:
    """Return the champion and config of a run folder or checkpoint; by default, the newest run.

    With `generation`, it is the champion as it was then. A run with a `model` of your own needs
    that again, unless this process has trained it.
    """

    with standing_in("model", model):
        config, genome, _ = champion_of(run, None, generation)
    return config.module(genome), config


@standard_torch()
def network(champion: Place | nn.Module | None = None, config: Config | None = None) -> Callable:
    """Return a run's champion, or a module with its `config`, as a `Function`'s `play` gets it."""
    config, genome, _ = champion_of(champion, config)
    job, (weights,) = job_for(Population(config.network, genome[None]), config.max_steps)
    player = Player(job, weights)
    return callable_network(player, 0, config.network.input_shape, config.network.outputs)[0]


@closing_workers()
@standard_torch()
def evaluate(
    module: nn.Module,
    config: Config,
    episodes: int | None = None,
    seed: int = 0,
    forensics: bool = False,
    against: Place | nn.Module | None = None,
) -> dict[str, Any]:
    """Play `module`, which must have the config's layers, on `episodes` test courses from `seed`.

    Returns the dict that `flappy evaluate --json` prints; or with `forensics`, `--forensics`. In
    a game of two, the opponent is `against`: a run folder, "random", or a module of any layers.
    """

    config = facing(config, against)
    player = config.tested(finite(config.network.genome_of_module(module)))
    count = parse(
        Episodes, config.test_episodes if episodes is None else dump(episodes), "episodes"
    )
    seed = parse(TestSeed, dump(seed), "seed")
    steps = config.test_steps if episodes is None else None
    engine = make_engine(config.game, player, config.engine, config.device, config.threads, count)
    result = evaluation.evaluate(engine, player, count, config.max_steps, seed, steps=steps)
    return result.summary() | (result.forensics() if forensics else {})


@standard_torch()
def export(
    champion: Place | nn.Module | None = None,
    config: Config | Place | None = None,
    output: Place | None = None,
) -> str:
    """Write a champion as an ONNX file: `export(run, output)` or `export(module, config, output)`.

    Returns the rule by which its logits choose an action, in words.
    """

    if not isinstance(config, Config | None) and output is None:
        config, output = None, config
    if not (isinstance(config, Config | None) and isinstance(output, Place)):
        raise BadInput("export needs `output`, the .onnx file to write")
    config, genome, _ = champion_of(champion, config)
    onnx.write(config, genome, folder.expand(os.fspath(output)))
    if is_the_users(config.game.act.__module__):
        notify(onnx.rule(config.game))
    return onnx.rule(config.game)


def champion_of(
    champion: Place | nn.Module | None, config: Config | None, generation: int | None = None
) -> tuple[Config, Tensor, Path | None]:
    """The config, the genome [D] and the file of a run's champion; or of a module, with no file."""

    if isinstance(champion, nn.Module):
        if config is None or generation is not None:
            raise BadInput("a module needs its config, and has no earlier generations")
        return config, finite(config.network.genome_of_module(champion)), None
    if config is not None or not isinstance(champion, Place | None):
        raise BadInput("give a run folder, or a module and its config")
    stored, player, path = open_champion(None if champion is None else os.fspath(champion))
    genome = player.genomes[0]
    if generation is not None:
        number = parse(Generations, dump(generation), "generation")
        genome = past_champions.at_generation(path, number).genome
    return stored.portable(), genome, path


def facing(config: Config, against: Place | nn.Module | None) -> Config:
    """The config with this opponent."""
    if not isinstance(against, nn.Module):
        if not isinstance(against, Place | None):
            raise BadInput('against takes a module, a run folder or "random"')
        return with_opponent(config, None if against is None else os.fspath(against))
    config = replace(config, against="the other module")
    try:
        model, genome = config.model, config.network.genome_of_module(against)
    except BadInput:  # it has other layers, so it plays as a model of its own
        section = {"kind": "own", "init": dump(config.model.init), "kwargs": {}}
        model = parse(AnyModel, section | {"code": offer("model", against)})
        genome = network_for(config.game, model).genome(against.state_dict())
    return replace(config, rival=Rival(model, config.senses, finite(genome)))


def finite(genomes: Tensor) -> Tensor:
    if not genomes.isfinite().all():
        raise BadInput("the weights hold NaN or infinity")
    return genomes
