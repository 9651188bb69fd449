"""Batched layers. Their weights are views into the population's one [P, D] tensor."""

import torch
from torch import Tensor, nn


class BatchedLayer(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.register_buffer("weight", weight)
        self.register_buffer("bias", bias)


class BatchedDense(BatchedLayer):
    """P `nn.Linear` layers: weight [P, out, in], bias [P, out]."""

    def forward(self, x: Tensor) -> Tensor:
        """[P, E, in] -> [P, E, out]"""
        _, outputs, inputs = self.weight.shape
        if outputs == 1 and inputs > 64:  # bmm is several times slower at long dot products
            return (x * self.weight).sum(-1, keepdim=True) + self.bias[:, None]
        return torch.baddbmm(self.bias[:, None], x, self.weight.mT)


class BatchedConv2d(BatchedLayer):
    """P `nn.Conv2d` layers with no padding: weight [P, out, in, k, k], bias [P, out]."""

    def forward(self, x: Tensor) -> Tensor:
        """[P, E, in, H, W] -> [P, E, out, H - k + 1, W - k + 1]"""
        population, filters, _, k, _ = self.weight.shape
        windows = x.unfold(3, k, 1).unfold(4, k, 1)  # [P, E, in, rows, columns, k, k]
        _, episodes, _, rows, columns, _, _ = windows.shape
        # On a CPU, one product per individual is up to three times faster than grouped conv2d.
        patches = windows.permute(0, 2, 5, 6, 1, 3, 4).flatten(4).flatten(1, 3)
        maps = torch.bmm(self.weight.flatten(2), patches).add_(self.bias[..., None])
        return maps.view(population, filters, episodes, rows, columns).transpose(1, 2)
