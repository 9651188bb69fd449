"""What networks of fixed layers share: a genome that is their weights, one layer after another."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from flappy.networks.network import Network, Scale
from flappy.networks.wiring import Wiring
from flappy.system.torch_state import sum_rows


@dataclass(frozen=True)
class Layer:
    """A layer's genes are its weights, in torch's order, and then its biases."""

    start: int
    weight_shape: tuple[int, ...]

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

    def in_numpy(self) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """`views` for a worker. It copies, so that a genome's address can't change a sum."""
        weights = slice(self.start, self.biases.start)
        shape = self.weight_shape
        biases = self.biases
        return lambda genome: (genome[weights].reshape(shape).copy(), genome[biases].copy())


@dataclass(frozen=True)
class Layered(Network):
    def weight_shapes(self) -> Iterable[tuple[int, ...]]:
        """Of each layer. The first takes the observation, and the last gives the logits."""
        raise NotImplementedError

    @functools.cached_property
    def layers(self) -> tuple[Layer, ...]:
        layers: list[Layer] = []
        for shape in self.weight_shapes():
            layers.append(Layer(layers[-1].biases.stop if layers else 0, shape))
        return tuple(layers)

    @property
    def size(self) -> int:
        return self.layers[-1].biases.stop

    def with_inputs_hidden(self, genomes: Tensor) -> Tensor:
        if self.hidden_inputs:
            weight, _ = self.layers[0].views(genomes := genomes.clone())
            weight.unflatten(-1, (-1, self.input_shape[-1]))[..., list(self.hidden_inputs)] = 0
        return genomes

    def folded(self, genomes: Tensor, inputs: Scale, outputs: Scale | None) -> Tensor:
        """Scaling is linear, so the first and the last layer can take it over."""
        genomes = genomes.clone()
        weight, bias = self.layers[0].views(genomes)
        weight = weight.flatten(2)
        centre, spread = self.for_each_input(inputs, weight.shape[2])
        weight /= spread
        bias -= sum_rows((weight * centre).movedim(2, 0))
        if outputs:
            weight, bias = self.layers[-1].views(genomes)
            weight *= outputs.spread[:, None]
            bias.mul_(outputs.spread).add_(outputs.centre)
        return genomes

    def layers_as_wiring(self, genome: Tensor, ends: list[tuple[int, int]]) -> Wiring:
        """Each layer leads from one column to another, or back to its own; `ends` says which."""
        sizes = [self.inputs, *self.model.hidden, self.layers[-1].outputs]
        firsts, biases, links = np.cumsum([0, *sizes]), np.zeros(sum(sizes)), []
        for (start, end), layer in zip(ends, self.layers, strict=True):
            weight, bias = (part[-sizes[end] :].numpy() for part in layer.views(genome.cpu()))
            biases[firsts[end] : firsts[end + 1]] += bias
            target, source = np.indices(weight.shape).reshape(2, -1)
            recurrent = np.full(weight.size, start == end)
            links.append((firsts[start] + source, firsts[end] + target, weight.ravel(), recurrent))
        source, target, weight, recurrent = map(np.concatenate, zip(*links, strict=True))
        columns = np.repeat(np.arange(len(sizes)), sizes)
        return Wiring(columns, biases, source, target, weight, recurrent)


def weighted_sum(start: Tensor, weight: Tensor, x: Tensor) -> Tensor:
    """`start + weight @ x`, for start [P, E or 1, out], weight [P, out, in] and x [P, E, in].

    `bmm` is faster, but how it rounds depends on the batch's shape. A network with memory would
    carry that last bit on, and an episode's course would come to depend on who else is playing.
    """
    return start + (weight[:, None] * x.contiguous()[:, :, None]).sum(-1)
