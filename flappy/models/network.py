"""A network's layout: how a genome, one row of D numbers, becomes layers."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from flappy.checks.errors import BadInput
from flappy.models.layers import BatchedConv2d, BatchedDense
from flappy.models.settings import ACTIVATIONS, MAX_PARAMETERS, Conv, Dense

_LAYER_OPTIONS = ("stride", "padding", "dilation", "groups")


@dataclass(frozen=True)
class Layer:
    """A layer's genes are its weights, in torch's order, and then its biases."""

    start: int
    weight_shape: tuple[int, ...]
    positions: int = 1  # how many windows a convolution is applied to
    stride: int = 1

    @property
    def is_conv(self) -> bool:
        return len(self.weight_shape) == 4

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


@dataclass(frozen=True)
class Network:
    model: Dense
    input_shape: tuple[int, ...]
    outputs: int
    shared: bool = False  # the input has a row for each output, and one network scores them all

    def __post_init__(self) -> None:
        if isinstance(self.model, Conv) and len(self.input_shape) != 3:
            raise BadInput(
                f"model=conv needs a picture, not values of shape {list(self.input_shape)}; "
                "the birds, Snake and T-Rex have game.observation=view"
            )
        if self.size > MAX_PARAMETERS:
            keys = "model.filters and model.hidden give" if self.is_conv else "model.hidden gives"
            raise BadInput(f"{keys} {self.size:,} parameters; the limit is {MAX_PARAMETERS:,}")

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
    def rows(self) -> int:
        """How many times the layers run for one decision."""
        return self.outputs if self.shared else 1

    @property
    def is_conv(self) -> bool:
        return self.layers[0].is_conv

    @property
    def architecture(self) -> str:
        """Such as 5-8-1, or conv4-1."""
        widths = [f"{'conv' * layer.is_conv}{layer.outputs}" for layer in self.layers]
        return "-".join(widths if self.is_conv else [str(self.layers[0].inputs), *widths])

    @property
    def size(self) -> int:
        """D, the number of parameters."""
        return self.layers[-1].biases.stop

    @property
    def working_floats(self) -> int:
        """About how many floats one decision keeps in memory."""
        widest = max((layer.inputs + 2 * layer.outputs) * layer.positions for layer in self.layers)
        return self.rows * widest

    def first_weights(self, draws: Tensor) -> Tensor:
        """Turn draws [N, D] from N(0, 1) or U(-1, 1) into genomes, in place."""
        init = self.model.init
        genomes = draws.mul_(init.scale)
        if init.zero_biases:
            for layer in self.layers:
                genomes[:, layer.biases] = 0
        return genomes

    def batched(self, genomes: Tensor) -> nn.Sequential:
        """The population as one module: observations [P, E, ...] -> logits [P, E, outputs]."""

        def build(layer: Layer) -> nn.Module:
            if layer.is_conv:
                return BatchedConv2d(*layer.views(genomes), layer.stride)
            return BatchedDense(*layer.views(genomes))

        modules = [m for m in self._modules(build) if not isinstance(m, nn.Flatten)]
        if self.shared:  # each row goes through as an episode of its own
            modules = [nn.Flatten(1, 2), *modules, nn.Unflatten(1, (-1, self.rows)), nn.Flatten(2)]
        return nn.Sequential(*modules)

    def plain(self, genome: Tensor) -> nn.Sequential:
        """One individual [D] in torch's own layers: observations [N, ...] -> logits."""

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

    def genome_of(self, module: nn.Module) -> Tensor:
        """The module's weights as a genome [D].

        Refuse any other layers or code than `plain` has, since they would play differently.
        """
        plain = self.plain(torch.zeros(self.size))
        layers = list(module) if isinstance(module, nn.Sequential) else [module]
        if len(layers) != len(plain) or not all(map(isinstance, layers, map(type, plain))):
            expected, given = (", ".join(type(m).__name__ for m in net) for net in (plain, layers))
            raise BadInput(f"the config's model is {expected}, not {given}")
        for theirs, ours in zip([module, *layers], [plain, *plain], strict=True):
            if _runs_its_own_code(theirs, type(ours)):
                raise BadInput(
                    f"{type(theirs).__name__} has a `forward` or a hook of its own, which the "
                    "engines would not run"
                )
            if any(getattr(theirs, k, 0) != getattr(ours, k, 0) for k in _LAYER_OPTIONS):
                raise BadInput(f"the config's model has {ours}, not {theirs}")
        try:
            return self.genome(module.state_dict()).cpu()
        except BadInput as error:
            raise BadInput(f"the module doesn't fit the config's model: {error}") from None

    def genome(self, state_dict: Mapping[str, Tensor]) -> Tensor:
        """The genome [D] that holds the weights of a `plain` module's state_dict."""
        expected = self.plain(torch.zeros(self.size)).state_dict()
        if set(state_dict) != set(expected):
            raise BadInput(f"its state_dict should have the keys {', '.join(expected)}")
        for key, tensor in expected.items():
            if not isinstance(state_dict[key], Tensor) or state_dict[key].shape != tensor.shape:
                raise BadInput(f"its {key} should be a tensor of shape {list(tensor.shape)}")
        return torch.cat([state_dict[key].detach().flatten().float() for key in expected])

    def _modules(self, build: Callable[[Layer], nn.Module]) -> Iterator[nn.Module]:
        yield build(self.layers[0])
        for previous, layer in zip(self.layers, self.layers[1:], strict=False):
            yield ACTIVATIONS[self.model.activation]()
            if previous.is_conv and not layer.is_conv:
                yield nn.Flatten()
            yield build(layer)


def _runs_its_own_code(module: nn.Module, standard: type) -> bool:
    names = (name for name in ("forward", "__call__", "_conv_forward") if hasattr(standard, name))
    own = (getattr(getattr(module, n), "__func__", None) is not getattr(standard, n) for n in names)
    return bool(module._forward_hooks or module._forward_pre_hooks) or any(own)
