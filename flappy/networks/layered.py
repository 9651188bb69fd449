"""What networks of fixed layers share: a genome that is their weights, one layer after another."""

import math
from abc import abstractmethod
from dataclasses import dataclass

from torch import Tensor

from flappy.networks.network import Network


@dataclass(frozen=True)
class Layer:
    """A layer's genes are its weights, in torch's order, and then its biases."""

    start: int
    weight_shape: tuple[int, ...]
    positions: int = 1  # how many windows a convolution is applied to
    stride: int = 1

    @property
    def is_conv(self) -> bool:
        return len(self.weight_shape) == 4

    @property
    def outputs(self) -> int:
        return self.weight_shape[0]

    @property
    def inputs(self) -> int:
        return math.prod(self.weight_shape[1:])

    @property
    def biases(self) -> slice:
        first = self.start + self.outputs * self.inputs
        return slice(first, first + self.outputs)

    def views(self, genomes: Tensor) -> tuple[Tensor, Tensor]:
        """The weight [..., *weight_shape] and bias [..., outputs] within genomes [..., D]."""
        weights = genomes[..., self.start : self.biases.start]
        return weights.unflatten(-1, self.weight_shape), genomes[..., self.biases]


@dataclass(frozen=True)
class Layered(Network):
    @property
    @abstractmethod
    def layers(self) -> tuple[Layer, ...]:
        """The first takes the observation, and the last gives the logits."""

    @property
    def size(self) -> int:
        return self.layers[-1].biases.stop

    @property
    def multiply_adds(self) -> int:
        """Of one decision."""
        return self.rows * sum(n.inputs * n.outputs * n.positions for n in self.layers)

    def blinded(self, genomes: Tensor) -> Tensor:
        if self.hidden_inputs:
            weight, _ = self.layers[0].views(genomes := genomes.clone())
            weight.unflatten(-1, (-1, self.input_shape[-1]))[..., list(self.hidden_inputs)] = 0
        return genomes

    def first_weights(self, draws: Tensor) -> Tensor:
        init = self.model.init
        genomes = draws.mul_(init.scale)
        if init.zero_biases:
            for layer in self.layers:
                genomes[:, layer.biases] = 0
        return genomes
