"""Learning the scale of a game's observations while training, as `normalise=true` asks.

Evolution searches best among networks whose inputs and outputs are near ±1, so the strategy's
genomes are for scaled values. Those that play, and so the champion, have the scale *folded* into
their weights, and are ordinary networks.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.config.schema import Config
from flappy.engines import Engine, PythonGame
from flappy.evolution.strategy import stored_like
from flappy.games import ALIVE, Courses
from flappy.networks import Network
from flappy.networks.network import Scale
from flappy.system import deadline

_PLAYERS, _MOST_STEPS = 2, 20_000  # watched at a time
_FIRST_COURSES = 8  # for a warm start, in generation 0
_MOMENTS = 100  # of an episode that reaches its limit
_MOST_APART = 10  # steps
_LEAST_SPREAD = 1e-4  # of a value's size; one that varies less counts as constant
_WIDEST_ACTION = 1e6  # a wider range says nothing about the useful one


class Normaliser:
    def __init__(self, config: Config) -> None:
        self._config, network = config, config.network
        columns = _channels(network, torch.zeros(1, *network.input_shape)).shape[1]
        self._sums = torch.zeros(3, columns, dtype=torch.float64)  # of 1, x and x²
        self._outputs = None
        if bounds := config.game.action_bounds:
            low, high = torch.tensor(bounds, dtype=torch.float32).T
            known = (low < high) & (high - low < _WIDEST_ACTION)
            half = torch.where(known, (high - low) / 2, 1)
            self._outputs = Scale(torch.where(known, low + half, 0), half)

    def in_game_units(self, genomes: Tensor) -> Tensor:
        """The strategy's genomes [P, D], as they play."""
        if not self._config.normalise:
            return genomes
        return self._config.network.folded(genomes, *self._scales(genomes.device))

    def scaled(self, genomes: Tensor) -> Tensor:
        """The inverse of `in_game_units`."""
        if not self._config.normalise:
            return genomes
        inputs, outputs = self._scales(genomes.device)
        return self._config.network.folded(genomes, _inverse(inputs), outputs and _inverse(outputs))

    def due(self, generation: int) -> bool:
        """Often at first, and then ever more seldom, so that the scale settles and costs little.

        A warm start keeps the scale that it began with, since another would spoil its champion.
        """
        learns = self._config.normalise and self._config.init_from is None
        return learns and generation % (1 << (generation // 8).bit_length()) == 0

    @deadline.within(math.inf)  # it is short, and each rank does it by itself
    def watch(self, engine: Engine, genomes: Tensor, generation: int) -> int:
        """Add what the first few genomes see on a training course. Returns their live steps."""
        config = self._config
        players = config.players(genomes[:_PLAYERS])
        course = Courses.training(1 if generation else _FIRST_COURSES, config.seed, generation)
        steps = min(config.training_limit, _MOST_STEPS)
        seen, every = [], max(1, steps // _MOMENTS)
        if isinstance(config.game, PythonGame):  # whose limit may be far past an episode's end
            every = min(every, _MOST_APART)
        for segment in engine.trace(players, course, steps, every):
            seen.append(config.game.observe(segment.start)[segment.start.cause == ALIVE])
        both_sides = torch.cat(seen).reshape(-1, *config.network.input_shape)
        rows = _channels(config.network, both_sides).double().numpy()
        finite = np.isfinite(rows)  # a Function may show anything
        sums = [np.where(finite, rows**power, 0).sum(0) for power in range(3)]  # on one thread
        self._sums = self._sums + torch.stack([*map(torch.from_numpy, sums)])
        return int(segment.end.steps.sum())

    def _scales(self, device: torch.device) -> tuple[Scale, Scale | None]:
        mean, square = self._sums[1:] / self._sums[0].clamp(min=1)
        spread = (square - mean**2).clamp(min=0).sqrt()
        varies = spread > _LEAST_SPREAD * mean.abs().clamp(min=1e-3)
        inputs = Scale(mean, torch.where(varies, spread, mean.abs().clamp(min=1)))

        def moved(scale: Scale) -> Scale:
            return Scale(*(values.to(device, torch.float32) for values in scale))

        return moved(inputs), self._outputs and moved(self._outputs)

    def state_dict(self) -> dict[str, Any]:
        return {"observed": self._sums} if self._config.normalise else {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if self._config.normalise:
            self._sums = stored_like(state, "observed", self._sums)


def _channels(network: Network, observations: Tensor) -> Tensor:
    """Observations [N, ...] as rows [M, C], where all of a column's values get the same scale.

    C counts the values of an observation, or the channels of a picture.
    """
    if len(network.input_shape) == 3:
        observations = observations.movedim(1, -1)
    return observations.flatten(0, -2)


def _inverse(scale: Scale) -> Scale:
    return Scale(-scale.centre / scale.spread, 1 / scale.spread)
