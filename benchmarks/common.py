"""What the benchmarks share."""

import platform

import torch

from flappy.cli import overrides, plans
from flappy.config import Config
from flappy.engines import available_cores
from flappy.policies import Population
from flappy.training import Training


def config(*arguments: str) -> Config:
    """As `flappy train` would read these overrides."""
    return plans.fresh(overrides.Composer(), overrides.read(arguments)[0], 0).config


def trained(settings: Config) -> tuple[Training, Population]:
    """A finished training, and its champion."""
    training = Training(settings)
    for _ in training.generations():
        pass
    assert training.champion
    return training, Population(settings.network, training.champion.genome[None])


def perturbed(champion: Population, count: int, sigma: float, seed: int = 0) -> Population:
    noise = torch.randn(count, champion.network.size, generator=torch.Generator().manual_seed(seed))
    return Population(champion.network, champion.genomes + sigma * noise)


def machine() -> str:
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{available_cores()} {platform.machine()} cores{gpu}, torch {torch.__version__}"
