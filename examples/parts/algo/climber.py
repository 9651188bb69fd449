"""flappy train --config-dir examples/parts algo=climber algo.kwargs.sigma=0.3"""

from typing import Any

import torch
from torch import Tensor


class Climber:
    """Hill climbing: everyone is a noisy copy of the last generation's best."""

    def __init__(self, search: Any, sigma: float = 0.5) -> None:
        self.best, self.count, self.sigma = search.first_mean(), search.population_size, sigma

    def ask(self) -> Tensor:
        self.genomes = self.best + self.sigma * torch.randn_like(self.best.expand(self.count, -1))
        self.genomes[0] = self.best
        return self.genomes

    def tell(self, fitness: Tensor) -> None:
        self.best = self.genomes[fitness.argmax()]
