"""The engines, for an optimiser from elsewhere."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from flappy.api.champions import finite
from flappy.config.schema import Config
from flappy.errors import BadInput
from flappy.games import Outcome
from flappy.system.torch_state import standard_torch
from flappy.training.objectives import make_objective
from flappy.training.objectives.objective import Scored
from flappy.training.preflight import prepare_engine


class Arena:
    """Gives fitness to an ask/tell optimiser from elsewhere. A genome has `size` numbers, D."""

    @standard_torch()
    def __init__(self, config: Config) -> None:
        if config.until_proved:
            raise BadInput("until_proved has no effect in an Arena, which only gives fitness")
        if config.operators or config.network.grows:
            idle = next(iter(config.operators), "algo=neat")
            raise BadInput(
                f"{idle} has no effect in an Arena, where your optimiser does the breeding"
            )
        self._config, self._generation = config, 0
        self._engine = prepare_engine(config)
        self._objective = make_objective(config, self._engine, lambda activity: None)
        self._objective.state_dict()  # which reads any file of decisions
        self.size = config.network.size

    def fitness(self, genomes: Any) -> Tensor:
        """Play an array of genomes [P, D] on fresh courses. Returns [P]; higher is better."""
        return self._scored(genomes).fitness.cpu()

    def play(self, genomes: Any) -> Outcome:
        """As `fitness`, but return each episode's score, steps, cause and counters, [P, E]."""
        return self._scored(genomes).outcome.map(Tensor.cpu)

    @standard_torch()
    def _scored(self, genomes: Any) -> Scored:
        self._generation += 1
        self._engine.refresh()
        genomes = self._config.as_trained(self._tensor(genomes, axes=2)).to(self._engine.device)
        return self._objective.score(genomes, self._generation)

    @standard_torch()
    def module(self, genome: Any) -> nn.Module:
        """Return one genome [D] as a plain module."""
        genomes = self._config.as_trained(self._tensor(genome, axes=1)[None])
        return self._config.module(genomes[0])

    def _tensor(self, values: Any, axes: int) -> Tensor:
        tensor = torch.as_tensor(values if isinstance(values, Tensor) else np.array(values))
        if tensor.dim() != axes or tensor.shape[-1] != self.size or not len(tensor):
            wanted = f"[P, {self.size}]" if axes == 2 else f"[{self.size}]"
            raise BadInput(f"expected the shape {wanted}, not {list(tensor.shape)}")
        return finite(tensor.detach().float())
