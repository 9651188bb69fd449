"""One graph, as a worker plays it. networks/graph/cascade.py has the same in torch."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from flappy.workers.formulas import IN_NUMPY, MOST_REMEMBERED
from flappy.workers.unrolled import Unit

_LINKS_A_NODE = 150  # that plain Python sums while NumPy works out one node
_MOST_INPUTS = 400  # Python can't compile a much longer sum


class Nodes(NamedTuple):
    """Its N nodes are the hidden ones, in order, and then the outputs."""

    weight: np.ndarray  # [N, inputs]
    bias: np.ndarray  # [N]
    between: np.ndarray  # [N, N]: to each node, from each node
    gain: np.ndarray  # [outputs]
    shift: np.ndarray
    activations: list[str]  # [N]
    on_outputs: bool
    recurrent: bool

    def forward(self) -> Callable[[np.ndarray], np.ndarray]:
        """One episode's function from [..., inputs] to [..., outputs]."""
        weight, bias, between, gain, shift, names, on_outputs, recurrent = self
        hidden, functions = len(bias) - len(gain), [IN_NUMPY[name] for name in names]
        ahead = np.tril(between, -1) * (np.arange(len(bias)) < hidden)
        back, columns = between - ahead, list(ahead.T[:hidden].copy())
        memory, all_alike = np.zeros_like(bias), len(set(names)) == 1

        def activated(totals: np.ndarray) -> np.ndarray:
            if all_alike:
                return functions[0](totals)
            return np.array(
                [each(total) for each, total in zip(functions, totals.T, strict=True)]
            ).T

        def forward(x: np.ndarray) -> np.ndarray:
            nonlocal memory
            totals = weight.dot(x.T).T + bias
            if recurrent:
                totals += back.dot(memory.T).T
            for node, column in enumerate(columns):
                totals += column * functions[node](totals[..., node, None])
            if recurrent:
                memory = np.minimum(
                    np.maximum(activated(totals), -MOST_REMEMBERED), MOST_REMEMBERED
                )
            return (activated(totals) if on_outputs else totals)[..., hidden:] * gain + shift

        return forward

    def units(self) -> list[Unit] | None:
        """The same, for unrolled.py; or None if it is too large to gain by that."""
        (count, inputs), outputs = self.weight.shape, len(self.gain)
        hidden, rows = count - outputs, np.concatenate([self.weight, self.between], 1)
        if inputs > _MOST_INPUTS or np.count_nonzero(rows) > _LINKS_A_NODE * (1 + hidden):
            return None
        # An output's memory is a further unit, so that all outputs read the step before.
        places = [*range(inputs + hidden), *range(inputs + count, inputs + count + outputs)]
        units = [
            Unit(
                name,
                tuple(p for p, w in zip(places, row, strict=True) if w),
                [bias, *filter(None, row)],
            )
            for name, bias, row in zip(
                self.activations, self.bias.tolist(), rows.tolist(), strict=True
            )
        ]
        scales = list(zip(self.shift.tolist(), self.gain.tolist(), strict=True))
        sums = [unit._replace(activation="linear") for unit in units[hidden:]]
        if not self.recurrent and set(scales) == {(0, 1)}:
            return units if self.on_outputs else units[:hidden] + sums
        first = inputs + hidden
        values = [
            Unit(name, (first + n,), (0, 1)) for n, name in enumerate(self.activations[hidden:])
        ]
        first += outputs if self.on_outputs else 0
        logits = [Unit("linear", (first + n,), scale) for n, scale in enumerate(scales)]
        return units[:hidden] + sums + values + logits
