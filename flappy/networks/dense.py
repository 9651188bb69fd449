"""`model=dense` and `model=conv`: layers in a row, each feeding the next."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from flappy.errors import BadInput
from flappy.networks.layered import Layer, Layered
from flappy.networks.layers import BatchedConv2d, BatchedDense
from flappy.networks.network import Model, Network, check_like
from flappy.networks.settings import ACTIVATIONS, Activation, Width


@dataclass(frozen=True)
class Dense(Model):
    hidden: Annotated[tuple[Width, ...], Field(min_length=0, max_length=32)]
    activation: Activation

    def network(self, input_shape: tuple[int, ...], outputs: int, shared: bool) -> Network:
        return DenseNetwork(self, input_shape, outputs, shared)


@dataclass(frozen=True)
class Conv(Dense):
    """Convolutions, one for each entry of `filters`, ahead of the dense layers."""

    filters: Annotated[tuple[Width, ...], Field(min_length=1, max_length=32)]
    kernel_size: Annotated[int, Field(ge=1, le=31)]
    stride: Annotated[int, Field(ge=1, le=31)] = field(default=1, kw_only=True)


@dataclass(frozen=True)
class DenseNetwork(Layered):
    model: Dense

    def __post_init__(self) -> None:
        if isinstance(self.model, Conv) and len(self.input_shape) != 3:
            raise BadInput(
                f"model=conv needs a picture, not values of shape {list(self.input_shape)}; "
                "the birds, Snake and T-Rex have game.observation=view"
            )
        self.check_size(
            "model.filters and model.hidden give" if self.is_conv else "model.hidden gives"
        )

    @functools.cached_property
    def layers(self) -> tuple[Layer, ...]:
        layers, start, shape = [], 0, self.input_shape
        if isinstance(self.model, Conv):
            k, stride = self.model.kernel_size, self.model.stride
            for filters in self.model.filters:
                channels, rows, columns = shape
                shape = (filters, (rows - k) // stride + 1, (columns - k) // stride + 1)
                if min(shape) < 1:
                    raise BadInput(
                        f"model.filters, model.kernel_size and model.stride leave nothing of the "
                        f"{self.input_shape[1]}x{self.input_shape[2]} picture"
                    )
                layers.append(Layer(start, (filters, channels, k, k), shape[1] * shape[2], stride))
                start = layers[-1].biases.stop
        inputs = math.prod(shape) // self.rows
        for width in (*self.model.hidden, self.outputs // self.rows):
            layers.append(Layer(start, (width, inputs)))
            start, inputs = layers[-1].biases.stop, width
        return tuple(layers)

    @property
    def is_conv(self) -> bool:
        return self.layers[0].is_conv

    def architecture(self, genome: Tensor) -> str:
        widths = [f"{'conv' * layer.is_conv}{layer.outputs}" for layer in self.layers]
        return "-".join(widths if self.is_conv else [str(self.layers[0].inputs), *widths])

    @property
    def working_floats(self) -> int:
        widest = max((layer.inputs + 2 * layer.outputs) * layer.positions for layer in self.layers)
        return self.rows * widest

    def batched(self, genomes: Tensor) -> nn.Sequential:
        def build(layer: Layer) -> nn.Module:
            if layer.is_conv:
                return BatchedConv2d(*layer.views(genomes), layer.stride)
            return BatchedDense(*layer.views(genomes))

        modules = [m for m in self._modules(build) if not isinstance(m, nn.Flatten)]
        if self.shared:  # each row goes through as an episode of its own
            modules = [nn.Flatten(1, 2), *modules, nn.Unflatten(1, (-1, self.rows)), nn.Flatten(2)]
        return nn.Sequential(*modules)

    def plain(self, genome: Tensor) -> nn.Sequential:
        def build(layer: Layer) -> nn.Module:
            outputs, inputs, *window = layer.weight_shape
            module = (
                nn.Conv2d(inputs, outputs, window[0], layer.stride, device="meta")
                if window
                else nn.Linear(inputs, outputs, device="meta")
            )
            module.weight, module.bias = (nn.Parameter(v.clone()) for v in layer.views(genome))
            return module

        return nn.Sequential(*self._modules(build))

    def genome(self, state_dict: Mapping[str, Tensor]) -> Tensor:
        check_like(state_dict, expected := self.plain(torch.zeros(self.size)).state_dict())
        return torch.cat([state_dict[key].detach().flatten().float() for key in expected])

    def _modules(self, build: Callable[[Layer], nn.Module]) -> Iterator[nn.Module]:
        yield build(self.layers[0])
        for previous, layer in zip(self.layers, self.layers[1:], strict=False):
            yield ACTIVATIONS[self.model.activation]()
            if previous.is_conv and not layer.is_conv:
                yield nn.Flatten()
            yield build(layer)
