"""`model=recurrent`: layers that see their own last outputs, and so can remember.

With the observation x and the layer's last outputs h, which are 0 at an episode's start:

    Elman (1990)             h ← tanh(W·x + b + U·h + c)
    GRU, Cho et al. (2014)   h ← z·h + (1 − z)·tanh(W·x + b + r·(U·h + c))

The GRU's *gates* r and z are sigmoids of such sums too, with weights of their own. An activation
with no bound would let the memory grow to infinity, so it is always tanh.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from flappy.networks.activations import IN_TORCH
from flappy.networks.layered import Layered, weighted_sum
from flappy.networks.network import MODELS, Forward, Model, Network, Width
from flappy.networks.wiring import Wiring
from flappy.workers.formulas import IN_NUMPY

_SUMS = {"elman": 1, "gru": 3}  # for each unit


@MODELS.register("recurrent")
@dataclass(frozen=True)
class Recurrent(Model):
    cell: Literal["elman", "gru"]
    hidden: Annotated[tuple[Width, ...], Field(min_length=1, max_length=32)]

    def network(self, input_shape: tuple[int, ...], outputs: int, shared: bool) -> Network:
        return RecurrentNetwork(self, input_shape, outputs, shared)


@dataclass(frozen=True)
class RecurrentNetwork(Layered):
    def weight_shapes(self) -> Iterable[tuple[int, ...]]:
        """W and then U, for each cell; and last a dense layer."""
        for inputs, width in itertools.pairwise((self.inputs, *self.model.hidden)):
            yield _SUMS[self.model.cell] * width, inputs
            yield _SUMS[self.model.cell] * width, width
        yield self.row_outputs, self.model.hidden[-1]

    @property
    def memory(self) -> int:
        return self.rows * sum(self.model.hidden)

    @property
    def working_floats(self) -> int:
        return self.rows * max((n.inputs + 6) * n.outputs for n in self.layers) + 2 * self.memory

    def architecture(self, genome: Tensor) -> str:
        cells = (f"{self.model.cell}{width}" for width in self.model.hidden)
        return "-".join([str(self.inputs), *cells, str(self.layers[-1].outputs)])

    def batched(self, genomes: Tensor) -> nn.Module:
        return BatchedRecurrent(self, genomes)

    def plain(self, genome: Tensor) -> nn.Module:
        module = RecurrentModule(self)
        module.load_state_dict({k: v.clone() for k, v in self._named(genome)}, assign=True)
        return module

    def _named(self, genome: Tensor) -> Iterator[tuple[str, Tensor]]:
        """The genome's parts, in order, under the names that torch's cells give them."""
        for number, layer in enumerate(self.layers[:-1]):
            weight, bias = layer.views(genome)
            source = "hh" if number % 2 else "ih"
            yield f"cells.{number // 2}.weight_{source}", weight
            yield f"cells.{number // 2}.bias_{source}", bias
        yield from zip(("output.weight", "output.bias"), self.layers[-1].views(genome), strict=True)

    def in_numpy(self) -> Callable[[np.ndarray], Forward]:
        readers, widths = [layer.in_numpy() for layer in self.layers], self.model.hidden
        gated, squash = self.model.cell == "gru", IN_NUMPY["sigmoid"]

        def begin(genome: np.ndarray) -> Forward:
            *layers, (last, last_bias) = (read(genome) for read in readers)
            memory = [np.zeros(width, np.float32) for width in widths]

            def forward(x: np.ndarray) -> np.ndarray:
                for n, h in enumerate(memory):
                    (w, b), (u, c), width = layers[2 * n], layers[2 * n + 1], widths[n]
                    from_x, from_h = w.dot(x.T).T + b, u.dot(h.T).T + c
                    if gated:
                        gates = squash(from_x[..., :-width] + from_h[..., :-width])
                        reset, keep = gates[..., :width], gates[..., width:]
                        new = np.tanh(from_x[..., -width:] + reset * from_h[..., -width:])
                        x = memory[n] = new + keep * (h - new)
                    else:
                        x = memory[n] = np.tanh(from_x + from_h)
                return last.dot(x.T).T + last_bias

            return forward

        return begin

    def wiring(self, genome: Tensor) -> Wiring:
        ends = []
        for column in range(1, len(self.model.hidden) + 1):
            ends += [(column - 1, column), (column, column)]
        wired = self.layers_as_wiring(genome, [*ends, (column, column + 1)])
        return wired._replace(note="The gates are left out." if self.model.cell == "gru" else "")

    def hidden_values(self, genome: Tensor, seen: Tensor, memory: Tensor) -> list[Tensor]:
        _, after = self.batched(genome[None])(seen[None], memory[None])
        return [after.view(len(seen) * self.rows, -1)]


class BatchedRecurrent(nn.Module):
    """P recurrent networks: (observations [P, E, ...], memory) -> (logits, memory)."""

    def __init__(self, network: RecurrentNetwork, genomes: Tensor) -> None:
        super().__init__()
        self._network, self._layers = network, [layer.views(genomes) for layer in network.layers]

    def forward(self, seen: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        model, (players, episodes) = self._network.model, seen.shape[:2]
        x = seen.reshape(players, -1, self._network.inputs)  # each row has a memory of its own
        remembered = []
        for n, h in enumerate(memory.reshape(*x.shape[:2], -1).split(list(model.hidden), -1)):
            from_x, from_h = self._layer(2 * n, x), self._layer(2 * n + 1, h)
            x = _gru(from_x, from_h, h) if model.cell == "gru" else torch.tanh(from_x + from_h)
            remembered.append(x)
        logits = self._layer(-1, x)
        return logits.reshape(players, episodes, -1), torch.cat(remembered, -1).view_as(memory)

    def _layer(self, index: int, x: Tensor) -> Tensor:
        weight, bias = self._layers[index]
        return weighted_sum(bias[:, None], weight, x)


def _gru(from_x: Tensor, from_h: Tensor, h: Tensor) -> Tensor:
    (reset_x, keep_x, new_x), (reset_h, keep_h, new_h) = from_x.chunk(3, -1), from_h.chunk(3, -1)
    sigmoid = IN_TORCH["sigmoid"]
    new = torch.tanh(new_x + sigmoid(reset_x + reset_h) * new_h)
    return new + sigmoid(keep_x + keep_h) * (h - new)


class RecurrentModule(nn.Module):
    """One network in torch's own cells: `logits, memory = module(observations, memory)`.

    The observations are [N, ...], for N episodes. At their start, the memory is None.
    """

    def __init__(self, network: RecurrentNetwork) -> None:
        super().__init__()
        cell = nn.GRUCell if network.model.cell == "gru" else nn.RNNCell
        self.inputs, self.widths = network.inputs, list(network.model.hidden)
        sizes = itertools.pairwise((self.inputs, *self.widths))
        self.cells = nn.ModuleList(cell(*size, device="meta") for size in sizes)
        self.output = nn.Linear(self.widths[-1], network.layers[-1].outputs, device="meta")

    def forward(self, seen: Tensor, memory: Tensor | None = None) -> tuple[Tensor, Tensor]:
        x, episodes, width = seen.reshape(-1, self.inputs), seen.shape[0], sum(self.widths)
        memory = x.new_zeros(x.shape[0], width) if memory is None else memory.reshape(-1, width)
        remembered = []
        for cell, h in zip(self.cells, memory.split(self.widths, 1), strict=True):
            remembered.append(x := cell(x, h))
        return self.output(x).reshape(episodes, -1), torch.cat(remembered, 1).reshape(episodes, -1)
