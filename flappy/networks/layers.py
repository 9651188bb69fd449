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
        """Apply each individual's layer to its own episodes: [P, E, ...] -> [P, E, out]."""
        if self.weight.shape[1] == 1 and x.dim() > 3:
            # bmm is slow at long dot products, and flattening a conv layer's maps would copy them.
            products = x * self.weight.unflatten(2, x.shape[2:])
            return products.flatten(3).sum(3).sum(2, keepdim=True) + self.bias[:, None]
        return torch.baddbmm(self.bias[:, None], x.flatten(2), self.weight.mT)


class BatchedConv2d(BatchedLayer):
    """P `nn.Conv2d` layers with no padding: weight [P, out, in, k, k], bias [P, out]."""

    def __init__(self, weight: Tensor, bias: Tensor, stride: int = 1) -> None:
        super().__init__(weight, bias)
        self.stride = stride  # how many cells apart the k x k windows are

    def forward(self, x: Tensor) -> Tensor:
        """Apply each one's filters: [P, E, in, H, W] -> [P, E, out, rows, columns]."""
        population, filters, _, k, _ = self.weight.shape
        # [P, E, in, rows, columns, k, k]
        windows = x.unfold(3, k, self.stride).unfold(4, k, self.stride)
        _, episodes, _, rows, columns, _, _ = windows.shape
        # On a CPU, one product per individual is about twice as fast as a grouped conv2d.
        patches = windows.permute(0, 2, 5, 6, 1, 3, 4).flatten(1, 3).flatten(2)
        maps = torch.baddbmm(self.bias[..., None], self.weight.flatten(2), patches)
        return maps.view(population, filters, episodes, rows, columns).transpose(1, 2)


def weighted_sum(start: Tensor, weight: Tensor, x: Tensor) -> Tensor:
    """`start + weight @ x`, for start [P, E or 1, out], weight [P, out, in] and x [P, E, in].

    `bmm` is faster, but how it rounds depends on the batch's shape. A network with memory would
    carry that last bit on, and an episode's course would come to depend on who else is playing.
    """
    return start + (weight[:, None] * x.contiguous()[:, :, None]).sum(-1)


def sigmoid(x: Tensor) -> Tensor:
    """As `torch.sigmoid`, which rounds the last few numbers of a batch in another way."""
    return 0.5 + 0.5 * torch.tanh(0.5 * x)
