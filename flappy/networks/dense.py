"""`model=dense`: layers in a row, in which each unit sees all of the layer before."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from flappy.networks.activations import ACTIVATIONS, Activation
from flappy.networks.layered import Layer, Layered
from flappy.networks.network import MODELS, Forward, Maps, Model, Network, Width
from flappy.networks.rounding import Bounds
from flappy.networks.wiring import Wiring
from flappy.workers.formulas import IN_NUMPY
from flappy.workers.unrolled import Unit

_MOST_UNROLLED = 200  # parameters


@MODELS.register("dense")
@dataclass(frozen=True)
class Dense(Model):
    hidden: Annotated[tuple[Width, ...], Field(min_length=0, max_length=32)]
    activation: Activation

    def network(self, input_shape: tuple[int, ...], outputs: int, shared: bool) -> Network:
        return DenseNetwork(self, input_shape, outputs, shared)


class BatchedDense(nn.Module):
    """P `nn.Linear` layers. Weight [P, out, in] and bias [P, out] are views into the genomes."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias

    def forward(self, x: Tensor) -> Tensor:
        """Apply each individual's layer to its own episodes: [P, E, ...] -> [P, E, out]."""
        if self.weight.shape[1] == 1 and x.dim() > 3:
            # bmm is slow at long dot products, and flattening a conv layer's maps would copy them.
            products = x * self.weight.unflatten(2, x.shape[2:])
            return products.flatten(3).sum(3).sum(2, keepdim=True) + self.bias[:, None]
        return torch.baddbmm(self.bias[:, None], x.flatten(2), self.weight.mT)


@dataclass(frozen=True)
class DenseNetwork(Layered):
    def weight_shapes(self) -> Iterable[tuple[int, ...]]:
        return self.dense_shapes(self.inputs)

    def dense_shapes(self, inputs: int) -> list[tuple[int, int]]:
        widths = (inputs, *self.model.hidden, self.row_outputs)
        return [(outputs, inputs) for inputs, outputs in itertools.pairwise(widths)]

    def batched(self, genomes: Tensor) -> nn.Module:
        modules = self.activated([self.batched_layer(layer, genomes) for layer in self.layers])
        if self.shared:  # each row goes through as an episode of its own
            modules = [nn.Flatten(1, 2), *modules, nn.Unflatten(1, (-1, self.rows)), nn.Flatten(2)]
        return nn.Sequential(*modules)

    def batched_layer(self, layer: Layer, genomes: Tensor) -> nn.Module:
        return BatchedDense(*layer.views(genomes))

    def plain(self, genome: Tensor) -> nn.Sequential:
        modules = [self.blank_layer(layer) for layer in self.layers]
        for module, layer in zip(modules, self.layers, strict=True):
            module.weight, module.bias = (nn.Parameter(v.clone()) for v in layer.views(genome))
        return nn.Sequential(*self.activated(modules))

    def blank_layer(self, layer: Layer) -> nn.Module:
        return nn.Linear(layer.inputs, layer.outputs, device="meta")

    def activated(self, layers: list[nn.Module]) -> list[nn.Module]:
        """The layers, with the activation between each two."""
        modules = [layers[0]]
        for layer in layers[1:]:
            modules += [ACTIVATIONS[self.model.activation](), layer]
        return modules

    def in_numpy(self) -> Callable[[np.ndarray], Forward] | None:
        readers = [layer.in_numpy() for layer in self.layers]
        if not (activate := IN_NUMPY.get(self.model.activation)):
            return None

        def begin(genome: np.ndarray) -> Forward:
            layers = (read(genome) for read in readers)
            *hidden, (last, last_bias) = ((weight.T, bias) for weight, bias in layers)

            def forward(values: np.ndarray) -> np.ndarray:
                for weight, bias in hidden:
                    values = activate(values.dot(weight) + bias)
                return values.dot(last) + last_bias

            return forward

        return begin

    def in_python(self) -> Callable[[np.ndarray], list[Unit]] | None:
        readers = [layer.in_numpy() for layer in self.layers]
        activations = [*[self.model.activation] * (len(readers) - 1), "linear"]

        def units(genome: np.ndarray) -> list[Unit]:
            listed, first = [], 0
            for (weight, bias), activation in zip(
                (read(genome) for read in readers), activations, strict=True
            ):
                sources = tuple(range(first, first + weight.shape[1]))
                first += len(sources)
                rows = zip(bias.tolist(), weight.tolist(), strict=True)
                listed += [Unit(activation, sources, [own, *row]) for own, row in rows]
            return listed

        return units if self.size <= _MOST_UNROLLED else None

    @property
    def one_input(self) -> tuple[int, ...]:
        return (self.inputs,)

    @property
    def working_floats(self) -> int:
        return self.rows * max(layer.inputs + 2 * layer.outputs for layer in self.layers)

    def architecture(self, genome: Tensor) -> str:
        return "-".join(map(str, [self.inputs, *(layer.outputs for layer in self.layers)]))

    def unused_keys(self) -> dict[str, str]:
        return {"activation": "model.hidden is empty"} if len(self.layers) == 1 else {}

    @property
    def to_learn_more(self) -> str:
        return (
            "give this linear network a hidden layer: 'model.hidden=[16]'"
            if len(self.layers) == 1
            else ""
        )

    def tie_margin(self, genome: Tensor) -> float | None:
        bounds, weights = Bounds.of_inputs(self.inputs), genome.detach().cpu().double().abs()
        for layer in self.layers[:-1]:
            bounds = bounds.summed(*layer.views(weights)).activated(self.model.activation)
        return bounds.summed(*self.layers[-1].views(weights)).tie_margin

    def wiring(self, genome: Tensor) -> Wiring | None:
        if len(self.input_shape) == 3:  # a picture has too many inputs
            return None
        return self.layers_as_wiring(genome, [(n, n + 1) for n in range(len(self.layers))])

    def weight_maps(self, genome: Tensor, output_names: list[str]) -> Maps:
        """Filters as they are, and the first dense layer's weights laid over what it sees."""
        rows: Maps = []
        hidden = self.hidden_values(genome, torch.zeros(1, *self.input_shape), torch.zeros(1, 0))
        shapes = [self.input_shape, *(values.shape[1:] for values in hidden)]
        for number, (layer, seen) in enumerate(zip(self.layers, shapes, strict=True), 1):
            weight, last = layer.views(genome)[0].numpy(), layer is self.layers[-1]
            if len(seen) == 1:
                unit = "output" if last else "unit"
                rows.append((f"layer {number}: a row for each {unit}", [weight]))
            elif last:
                over = "filter's map" if number > 1 else "channel"
                for name, maps in zip(output_names, weight.reshape(-1, *seen), strict=True):
                    rows.append((f"{name}: its weights, over each {over}", list(maps)))
            else:
                unit = "filter" if weight.ndim == 4 else "unit"
                maps = weight if weight.ndim == 4 else weight.reshape(-1, *seen)
                for channel in range(min(seen[0], 4)):
                    title = f"layer {number}: each {unit}, over channel {channel + 1}"
                    rows.append((title, list(maps[:, channel])))
        return rows

    def hidden_values(self, genome: Tensor, seen: Tensor, memory: Tensor) -> list[Tensor]:
        values, hidden = seen.reshape(-1, *self.one_input), []
        for module in self.plain(genome):
            values = module(values)
            if not isinstance(module, nn.Linear | nn.Conv2d | nn.Flatten):
                hidden.append(values.detach())
        return hidden
