"""Brains: what decides for a flock inside the compiled loop."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from flappy.games.bird.kernel import OBSERVATION_CODES, Flock, observe
from flappy.games.bird.pipes import Pipes
from flappy.games.bird.rules import BirdRules
from flappy.games.bird.settings import Units
from flappy.kernels import inlined
from flappy.models import Population, forwards
from flappy.models import kernel as dense

MAX_LANES = 128


class Brain(ABC):
    lanes: int = MAX_LANES
    step_cost: int = 50
    window: range  # the pipes that it reads, as offsets from the next one

    @abstractmethod
    def memory(self, individuals: slice) -> Any:
        """One thread's arrays for `seat` and `decide`, which number these individuals from 0."""

    @staticmethod
    @abstractmethod
    def seat(memory: Any, lane: int, individual: int) -> None:
        """Put an individual in a lane."""

    @staticmethod
    @abstractmethod
    def decide(u: Units, memory: Any, flock: Flock, count: int, pipes: Pipes) -> None:
        """Write `flock.logit[:count]`."""


class DenseMemory(NamedTuple):
    net: dense.Lanes
    observation: int


class DenseBrain(Brain):
    def __init__(self, rules: BirdRules, population: Population) -> None:
        self.window = rules.window
        self.step_cost = 50 + population.network.size
        self.lanes = dense.fitting_lanes(population.network, MAX_LANES)
        self._network = population.network
        self._genomes = population.genomes.contiguous().numpy()
        self._observation = OBSERVATION_CODES[rules.observation]

    def memory(self, individuals: slice) -> DenseMemory:
        net = forwards.in_lanes(self._network, self._genomes[individuals], self.lanes)
        return DenseMemory(net, self._observation)

    @staticmethod
    @inlined
    def seat(memory: DenseMemory, lane: int, individual: int) -> None:
        dense.seat(memory.net, lane, individual)

    @staticmethod
    @inlined
    def decide(u: Units, memory: DenseMemory, flock: Flock, count: int, pipes: Pipes) -> None:
        observe(u, memory.observation, flock, count, pipes, memory.net.values)
        dense.forward(memory.net, count)
        _hand_over(memory.net.values, flock, count)


class GraphBrain(DenseBrain):
    @staticmethod
    @inlined
    def decide(u: Units, memory: DenseMemory, flock: Flock, count: int, pipes: Pipes) -> None:
        observe(u, memory.observation, flock, count, pipes, memory.net.values)
        forwards.graph(memory.net, count)
        _hand_over(memory.net.values, flock, count)


@inlined
def _hand_over(values: np.ndarray, flock: Flock, count: int) -> None:
    for lane in range(count):
        flock.logit[lane] = values[len(values) - 1, lane]
