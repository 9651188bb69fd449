"""A small network as lines of plain Python, with no loop and no array.

For one observation that is ten times as fast as NumPy. A network with one hidden unit becomes:

    v0, v1 = values
    x = w0 + w1 * v0 + w2 * v1
    v2 = tanh(x)
    x = w3 + w4 * v2
    v3 = x
    return [v3]
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from flappy.workers.formulas import FORMULAS, MOST_REMEMBERED, PYTHON

_TEMPLATE = """
def bind(otherwise, {weights}):
    calls = {remembered} = 0

    def network(values):
        nonlocal {changed}
        if type(values) is not list and type(values) is not tuple:
            values = asarray(values)
            if values.ndim != 1:
                return otherwise(values)
            values = values.tolist()
        try:
            {inputs}, = values
            v0 = float(v0)
        except (TypeError, ValueError):  # a batch, or a mistake
            return otherwise(values)
        calls += 1
        {lines}
        return [{outputs}]

    def forget():
        nonlocal {changed}
        {remembered} = 0

    return network, lambda: calls, forget
"""


class Unit(NamedTuple):
    """`activation(bias + Σ weight · source)`.

    Values are numbered: first the inputs, and then the units. A source that has not had its turn
    gives its value from the call before.
    """

    activation: str
    sources: tuple[int, ...]
    weights: Sequence[float]  # the bias, and one for each source


def unrolled(units: Sequence[Unit], inputs: int, outputs: int, otherwise: Callable) -> Any:
    """Return the network, a function that counts its calls, and one that clears its memory.

    The last units are its outputs. It hands whatever is not one flat observation to `otherwise`.
    """
    bind = _compiled(tuple(unit[:2] for unit in units), inputs, outputs)
    return bind(otherwise, *itertools.chain(*(unit.weights for unit in units)))


@functools.lru_cache(maxsize=1024)
def _compiled(shape: tuple[tuple[str, tuple[int, ...]], ...], inputs: int, outputs: int) -> Any:
    """Networks of one shape share their code, since compiling takes as long as 500 calls."""
    units, numbers, lines = list(enumerate(shape, inputs)), itertools.count(), []
    remembered = {source for unit, (_, sources) in units for source in sources if source >= unit}
    for unit, (activation, sources) in units:
        terms = [f"w{next(numbers)}", *(f"w{next(numbers)} * v{source}" for source in sources)]
        lines += [f"x = {' + '.join(terms)}", f"v{unit} = {FORMULAS[activation]}"]
    for unit in remembered:
        lines.append(f"v{unit} = min(max(v{unit}, {-MOST_REMEMBERED}), {MOST_REMEMBERED})")
    memory = ["_", *(f"v{unit}" for unit in remembered)]
    source = _TEMPLATE.format(
        weights=", ".join(f"w{number}" for number in range(next(numbers))),
        remembered=" = ".join(memory),
        changed=", ".join(["calls", *memory[1:]]),
        inputs=", ".join(f"v{number}" for number in range(inputs)),
        lines="; ".join(lines),
        outputs=", ".join(f"float(v{unit})" for unit, _ in units[-outputs:]),
    )
    exec(source, names := PYTHON | {"asarray": np.asarray, "__name__": __name__})
    return names["bind"]
