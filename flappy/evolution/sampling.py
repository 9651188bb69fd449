"""Random numbers for breeding, on the generator's device."""

import numpy as np
import torch
from torch import Generator, Tensor

from flappy.networks import Network


def uniform(generator: Generator, *shape: int) -> Tensor:
    return torch.rand(shape, generator=generator, device=generator.device)


def pick(choices: int, count: int, generator: Generator) -> Tensor:
    return torch.randint(choices, (count,), generator=generator, device=generator.device)


def normal(generator: Generator, *shape: int) -> Tensor:
    if generator.device.type != "cpu":
        return torch.randn(shape, generator=generator, device=generator.device)
    bits = np.random.SFC64(int(pick(2**62, 1, generator)))  # NumPy draws these twice as fast
    return torch.from_numpy(np.random.Generator(bits).standard_normal(shape, np.float32))


def random_genomes(network: Network, count: int, generator: Generator) -> Tensor:
    """Draw genomes [count, D] as `model.init` says."""
    if network.model.init.distribution == "normal":
        return network.first_weights(normal(generator, count, network.size))
    return network.first_weights(uniform(generator, count, network.size).mul_(2).sub_(1))
