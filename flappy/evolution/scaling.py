"""Folding the scale of observations and of actions into a network's own weights.

Evolution searches best among networks whose inputs and outputs are near ±1. Scaling is linear, so
the first and the last layer can take it over, and what plays is an ordinary network.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from flappy.evolution.sampling import sum_rows
from flappy.networks.graph.graph import GraphNetwork
from flappy.networks.layered import Layered
from flappy.networks.network import Network


class Scale(NamedTuple):
    """A value in the game's units is `centre + spread * x`, where x is near ±1."""

    centre: Tensor
    spread: Tensor


def channels(network: Network, observations: Tensor) -> Tensor:
    """Observations [N, ...] as rows [M, C], where all of a column's values get the same scale.

    C counts the values of an observation, or the channels of a picture.
    """
    if len(network.input_shape) == 3:
        observations = observations.movedim(1, -1)
    return observations.flatten(0, -2)


def folded(network: Network, genomes: Tensor, inputs: Scale, outputs: Scale | None) -> Tensor:
    """Genomes [P, D] for scaled inputs and outputs, as genomes for the game's own units."""
    if isinstance(network, GraphNetwork):
        return _folded_graphs(network, genomes, inputs, outputs)
    assert isinstance(network, Layered)
    genomes = genomes.clone()
    weight, bias = network.layers[0].views(genomes)
    weight = weight.flatten(2)
    centre, spread = _for_each_input(network, inputs, weight.shape[2])
    weight /= spread
    bias -= sum_rows((weight * centre).movedim(2, 0))
    if outputs:
        weight, bias = network.layers[-1].views(genomes)
        weight *= outputs.spread[:, None]
        bias.mul_(outputs.spread).add_(outputs.centre)
    return genomes


def _folded_graphs(
    network: GraphNetwork, genomes: Tensor, inputs: Scale, outputs: Scale | None
) -> Tensor:
    """A graph has genes for the scale, since its outputs may feed back into it."""
    graphs = network.graphs(genomes.clone())
    centre, spread = (v.cpu().numpy() for v in _for_each_input(network, inputs, network.inputs))
    graphs.input_gain[:] /= spread
    graphs.input_shift[:] -= graphs.input_gain * centre
    if outputs:
        centre, spread = (values.cpu().numpy() for values in outputs)
        graphs.output_gain[:] *= spread
        graphs.output_shift[:] = graphs.output_shift * spread + centre
    return torch.from_numpy(graphs.genomes).to(genomes.device)


def _for_each_input(network: Network, scale: Scale, count: int) -> Scale:
    copies = Tensor.repeat_interleave if len(network.input_shape) == 3 else Tensor.repeat
    return Scale(*(copies(values, count // len(values)) for values in scale))


def unfolded(network: Network, genomes: Tensor, inputs: Scale, outputs: Scale | None) -> Tensor:
    """The inverse of `folded`."""

    def inverse(scale: Scale) -> Scale:
        return Scale(-scale.centre / scale.spread, 1 / scale.spread)

    return folded(network, genomes, inverse(inputs), outputs and inverse(outputs))
