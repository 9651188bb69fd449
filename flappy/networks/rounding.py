"""How far apart float32 rounding can put two engines' logits."""

import torch
from torch import Tensor

from flappy.networks.dense import DenseNetwork
from flappy.networks.graph.cascade import Cascade
from flappy.networks.network import Network
from flappy.networks.settings import ACTIVATIONS

_ROUNDOFF = 2.0**-24
_ACTIVATION_ERROR = {"tanh": 1e-6, "sigmoid": 1e-6}


def has_tie_margin(network: Network) -> bool:
    """A conv network has none, since a worst-case bound on its long sums is too wide."""
    dense = isinstance(network, DenseNetwork) and not network.is_conv
    return dense or isinstance(network, Cascade)


def tie_margin(network: Network, genome: Tensor, largest_inputs: Tensor) -> float:
    """Twice a worst-case bound on one engine's error, for inputs within ±`largest_inputs`.

    A sum of n terms is off by at most n roundoffs of the sum of their sizes, in any order.
    For inputs k times as large, with k above 1, the bound is at most k times as large.
    """
    size = largest_inputs.double().flatten()
    error = 2 * _ROUNDOFF * size
    weights = genome.detach().cpu().double().abs()
    if isinstance(network, Cascade):
        return 2 * _cascade_error(network, weights, size, error)
    assert isinstance(network, DenseNetwork)
    for layer in network.layers:
        weight, bias = layer.views(weights)
        size, error = _summed(weight, bias, size, error)
        if layer is not network.layers[-1]:
            size, error = _activated(network.model.activation, size, error)
    return 2 * float(error.max())


def _cascade_error(network: Cascade, genome: Tensor, size: Tensor, error: Tensor) -> float:
    from_inputs, bias, between, gain, shift = (part[0] for part in network.weights(genome[None]))
    weight = torch.cat([from_inputs, between], 1)
    for node in range(network.hidden):
        total = _summed(weight[node, None, : len(size)], bias[node], size, error)
        own_size, own_error = _activated(network.model.activation, *total)
        size, error = torch.cat([size, own_size]), torch.cat([error, own_error])
    outputs = slice(network.hidden, None)
    size, error = _summed(weight[outputs, : len(size)], bias[outputs], size, error)
    return float(_summed(gain.diag(), shift, size, error)[1].max())


def _summed(weight: Tensor, bias: Tensor, size: Tensor, error: Tensor) -> tuple[Tensor, Tensor]:
    """Bounds on the size and on the error of `weight @ x + bias`, from those of x."""
    size = weight @ size + bias
    return size, weight @ error + (weight.shape[1] + 1) * _ROUNDOFF * size


def _activated(activation: str, size: Tensor, error: Tensor) -> tuple[Tensor, Tensor]:
    """No activation is steeper than 1, or larger at -x than at x."""
    if activation == "leaky_relu":  # it rounds one product
        error = error + _ROUNDOFF * size
    return ACTIVATIONS[activation]()(size.clone()), error + _ACTIVATION_ERROR.get(activation, 0.0)
