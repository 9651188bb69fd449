"""What the benchmarks share."""

import platform
from pathlib import Path

import torch

from flappy.cli import overrides
from flappy.config.schema import Config
from flappy.networks import Population
from flappy.system.machine import default_threads
from flappy.training.loop import Trainer
from flappy.training.planning import plan

ROOT = Path(__file__).parents[1]
# Games from outside the package, as users write them, and the folder of each.
_LARGE = ("flood", "painter", "own_snake", "blocks", "bricks", "gems", "sheepdog", "wildfire")
LARGE_GAMES = {"racer": ROOT / "examples/racer", **dict.fromkeys(_LARGE, ROOT / "benchmarks/games")}
OWN_GAMES = {
    **{name: ROOT / "examples" / name for name in ("cartpole", "xor")},
    **{
        path.stem: path.parents[1]
        for path in sorted(ROOT.glob("benchmarks/games/game/*.py"))
        if path.stem not in LARGE_GAMES
    },
}


def config(*arguments: str) -> Config:
    """As `flappy train` would read these overrides."""
    settings = overrides.read(arguments)[0]
    folder = (OWN_GAMES | LARGE_GAMES).get(str(settings.get("game")))
    return plan(settings, folder).single_config()


def trained(settings: Config) -> tuple[Trainer, Population]:
    """A finished training, and its champion."""
    training = Trainer(settings)
    for _ in training.generations():
        pass
    assert training.champion
    return training, Population(settings.network, training.champion.genome[None])


def perturbed(champion: Population, count: int, sigma: float, seed: int = 0) -> Population:
    noise = torch.randn(count, champion.network.size, generator=torch.Generator().manual_seed(seed))
    return Population(champion.network, champion.genomes + sigma * noise)


def machine() -> str:
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{default_threads()} {platform.machine()} cores{gpu}, torch {torch.__version__}"
