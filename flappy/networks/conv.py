"""`model=conv`: convolutions, one for each entry of `filters`, ahead of dense layers."""

import functools
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from flappy.errors import BadInput
from flappy.networks.dense import Dense, DenseNetwork
from flappy.networks.layered import Layer
from flappy.networks.network import MODELS, Network, Width


@MODELS.register("conv")
@dataclass(frozen=True)
class Conv(Dense):
    filters: Annotated[tuple[Width, ...], Field(min_length=1, max_length=32)]
    kernel_size: Annotated[int, Field(ge=1, le=31)]
    stride: Annotated[int, Field(ge=1, le=31)] = 1

    def network(self, input_shape: tuple[int, ...], outputs: int, shared: bool) -> Network:
        if len(input_shape) != 3:
            raise BadInput(
                f"model=conv needs a picture, not values of shape {list(input_shape)}; "
                "the birds, Snake and T-Rex have game.observation=view, and a Function's inputs "
                "may be a shape"
            )
        return ConvNetwork(self, input_shape, outputs, shared)


class BatchedConv2d(nn.Module):
    """P `nn.Conv2d` layers with no padding: weight [P, out, in, k, k], bias [P, out]."""

    def __init__(self, weight: Tensor, bias: Tensor, stride: int = 1) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias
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


@dataclass(frozen=True)
class ConvNetwork(DenseNetwork):
    @functools.cached_property
    def pictures(self) -> list[tuple[int, ...]]:
        """The (channels, rows, columns) of the observation, and of each conv layer's output."""
        shapes, model = [self.input_shape], self.model
        for filters in model.filters:
            sides = ((side - model.kernel_size) // model.stride + 1 for side in shapes[-1][1:])
            shapes.append((filters, *sides))
            if min(shapes[-1]) < 1:
                raise BadInput(
                    f"model.filters, model.kernel_size and model.stride leave nothing of the "
                    f"{self.input_shape[1]}x{self.input_shape[2]} picture"
                )
        return shapes

    def weight_shapes(self) -> Iterable[tuple[int, ...]]:
        for (channels, *_), (filters, *_) in itertools.pairwise(self.pictures):
            yield filters, channels, self.model.kernel_size, self.model.kernel_size
        yield from self.dense_shapes(math.prod(self.pictures[-1]) // self.rows)

    def batched_layer(self, layer: Layer, genomes: Tensor) -> nn.Module:
        if not _is_conv(layer):
            return super().batched_layer(layer, genomes)
        return BatchedConv2d(*layer.views(genomes), self.model.stride)

    def plain(self, genome: Tensor) -> nn.Sequential:
        return super().plain(genome).insert(2 * len(self.model.filters), nn.Flatten())

    def blank_layer(self, layer: Layer) -> nn.Module:
        if not _is_conv(layer):
            return super().blank_layer(layer)
        filters, channels, side, _ = layer.weight_shape
        return nn.Conv2d(channels, filters, side, self.model.stride, device="meta")

    @property
    def one_input(self) -> tuple[int, ...]:
        return self.input_shape

    @property
    def working_floats(self) -> int:
        convolutions = zip(self.layers, self.pictures[1:], strict=False)
        sizes = [(n.inputs + 2 * n.outputs) * math.prod(maps[1:]) for n, maps in convolutions]
        return max(self.rows * max(sizes), super().working_floats)

    def architecture(self, genome: Tensor) -> str:
        return "-".join(f"conv{n.outputs}" if _is_conv(n) else str(n.outputs) for n in self.layers)

    @property
    def summed_window(self) -> int | None:
        return self.model.kernel_size if len(self.layers) == 2 and self.model.stride == 1 else None

    def in_numpy(self) -> None:
        """torch is quicker at convolutions."""

    def tie_margin(self, genome: Tensor) -> None:
        """A worst-case bound on its long sums is too wide to prove anything."""


def _is_conv(layer: Layer) -> bool:
    return len(layer.weight_shape) == 4
