"""A network in the form that a Gymnasium worker plays it.

NumPy takes a tenth of torch's time for one observation, so environments/networks.py has a short
form of each of our networks. One is used only while it agrees with the network's own module.
"""

import functools
import math
from typing import Any

import numpy as np
import torch

from flappy.environments import networks
from flappy.gymnasium import recipes
from flappy.networks import Network, Players, Population
from flappy.networks.dense import DenseNetwork
from flappy.networks.graph.cascade import Cascade
from flappy.networks.recurrent import RecurrentNetwork

_TRIED_SIZES = (1.0, 0.1, 30.0, 1.0)  # of the observations in one episode
_ROUNDING = 1e-4  # as a share of the largest logit, or of 1


def for_a_worker(network: Network) -> Any:
    """A function from a genome to its `Forward`, which can be pickled."""
    in_numpy = _in_numpy(network)
    if in_numpy and _agrees(in_numpy, network):
        return in_numpy
    return networks.InTorch(recipes.pack(functools.partial(_in_torch, network)))


def _in_numpy(network: Network) -> Any:
    model, inputs, outputs = network.model, network.inputs, network.outputs
    if getattr(model, "activation", None) not in networks.ACTIVATIONS:
        return None
    if type(network) is Cascade:
        widths = (inputs, network.hidden, outputs)
        return networks.GraphInNumpy(widths, model.activation, model.recurrent)
    if type(network) is RecurrentNetwork:
        return networks.RecurrentInNumpy((inputs, *model.hidden, outputs), model.cell == "gru")
    if type(network) is DenseNetwork and not network.is_conv:
        return networks.DenseInNumpy((inputs, *model.hidden, outputs), model.activation)
    return None


def _in_torch(network: Network, genome: np.ndarray) -> networks.Forward:
    players = Players(Population(network, torch.tensor(genome)[None]), 1)
    return lambda seen: players(torch.tensor(seen).view(1, 1, *network.input_shape))[0, 0].numpy()


def _agrees(in_numpy: Any, network: Network) -> bool:
    """Try both on a random player. It is always the same one, so that a run keeps its choice."""
    random = np.random.default_rng(0)
    spread = 2 / math.sqrt(math.sqrt(network.size))  # about 2 / sqrt(a unit's inputs)
    genome = spread * random.standard_normal(network.size, np.float32)
    if isinstance(network, Cascade):
        genome[-1] = network.hidden  # none is padding
    genome = network.blinded(torch.from_numpy(genome)[None])[0].numpy()
    episode = [size * random.standard_normal(network.inputs, np.float32) for size in _TRIED_SIZES]
    wanted = np.array([*map(_in_torch(network, genome), episode)])
    try:
        found = np.array([*map(in_numpy(genome), episode)])
    except ValueError:  # the genome has another layout now
        return False
    return np.allclose(found, wanted, rtol=0, atol=_ROUNDING * max(1, np.abs(wanted).max()))
