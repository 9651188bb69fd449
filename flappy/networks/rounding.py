"""How far apart float32 rounding can put two engines' logits."""

from typing import NamedTuple

import torch
from torch import Tensor

from flappy.networks.activations import ACTIVATIONS

_ROUNDOFF = 2.0**-24
_ACTIVATION_ERROR = {"tanh": 1e-6, "sigmoid": 1e-6}


class Bounds(NamedTuple):
    """Worst cases for some values, if the inputs are within ±1. They grow as the inputs do."""

    size: Tensor
    error: Tensor

    @staticmethod
    def of_inputs(count: int) -> "Bounds":
        size = torch.ones(count, dtype=torch.float64)
        return Bounds(size, 2 * _ROUNDOFF * size)

    def summed(self, weight: Tensor, bias: Tensor) -> "Bounds":
        """Those of `weight @ x + bias`, from the weights' sizes.

        A sum of n terms is off by at most n roundoffs of the sum of their sizes, in any order.
        """
        size = weight @ self.size + bias
        return Bounds(size, weight @ self.error + (weight.shape[1] + 1) * _ROUNDOFF * size)

    def activated(self, activation: str) -> "Bounds":
        """No activation is steeper than 1, or larger at -x than at x."""
        error = self.error + _ACTIVATION_ERROR.get(activation, 0.0)
        if activation == "leaky_relu":  # it rounds one product
            error = error + _ROUNDOFF * self.size
        return Bounds(ACTIVATIONS[activation]()(self.size.clone()), error)

    @property
    def tie_margin(self) -> float:
        return 2 * float(self.error.max())
