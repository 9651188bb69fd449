"""How far apart float32 rounding can put two engines' logits."""

import torch
from torch import Tensor, nn

from flappy.models.network import Network

_ROUNDOFF = 2.0**-24
_ACTIVATION_ERROR = {"tanh": 1e-6, "sigmoid": 1e-6}


def tie_margin(network: Network, genome: Tensor, largest_inputs: Tensor) -> float:
    """Twice a worst-case bound on one engine's error, for inputs within ±`largest_inputs`.

    A sum of n terms is off by at most n roundoffs of the sum of their sizes, in any order.
    """
    size = largest_inputs.double().flatten()
    error = 2 * _ROUNDOFF * size
    with torch.no_grad():
        for module in network.plain(genome.cpu().double().abs()):
            if isinstance(module, nn.Linear):
                terms = module.weight[0].numel() + 1
                carried = module(error) - module(torch.zeros_like(error))
                size = module(size)
                error = carried + terms * _ROUNDOFF * size
            else:  # no activation is steeper than 1, or larger at -x than at x
                own = _ACTIVATION_ERROR.get(network.model.activation, 0.0)
                if isinstance(module, nn.LeakyReLU):  # it rounds one product
                    error = error + _ROUNDOFF * size
                size, error = module(size), error + own
    return 2 * float(error.max())
