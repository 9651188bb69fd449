"""A small network as lines of plain Python, with no loop and no array.

For one observation that is ten times as fast as NumPy. A network with one hidden unit becomes:

    v0, v1 = values
    v2 = tanh(0.3 + 1.2 * v0 + -0.7 * v1)
    v3 = -0.1 + 2.4 * v2
    return [float(v3)]
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from flappy.workers.formulas import FORMULAS, MOST_REMEMBERED, PYTHON

_TEMPLATE = """
def bind(otherwise):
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


class Unrolled(NamedTuple):
    network: Any
    calls: Callable[[], int]  # so far
    forget: Callable[[], None]  # it clears the memory


def unrolled(units: Sequence[Unit], inputs: int, outputs: int, otherwise: Callable) -> Unrolled:
    """The last units are its outputs. What is not one flat observation goes to `otherwise`."""
    network, *rest = _compiled(tuple(unit[:2] for unit in units), inputs, outputs)(otherwise)
    weights = dict(zip(_blanks(), itertools.chain(*(unit.weights for unit in units)), strict=False))
    code = network.__code__
    network.__code__ = code.replace(co_consts=tuple(weights.get(c, c) for c in code.co_consts))
    return Unrolled(network, *rest)


def _blanks() -> Iterator[float]:
    """Numbers that no formula has, which stand for the weights until those are put in."""
    return itertools.count(1e9 + 0.5)


@functools.lru_cache(maxsize=1024)
def _compiled(shape: tuple[tuple[str, tuple[int, ...]], ...], inputs: int, outputs: int) -> Any:
    """Networks of one shape share their code, since compiling takes as long as 500 calls."""
    units, blanks, lines = list(enumerate(shape, inputs)), _blanks(), []
    remembered = {source for unit, (_, sources) in units for source in sources if source >= unit}
    for unit, (activation, sources) in units:
        terms = [f"{next(blanks)}", *(f"{next(blanks)} * v{source}" for source in sources)]
        total, parts = " + ".join(terms), re.split(r"\bx\b", FORMULAS[activation])
        if len(parts) == 2 and sources:  # with no source, Python would do sums on a blank
            lines.append(f"v{unit} = {f'({total})'.join(parts)}")
        else:
            lines += [f"x = {total}", f"v{unit} = {FORMULAS[activation]}"]
    for unit in remembered:
        lines.append(f"v{unit} = min(max(v{unit}, {-MOST_REMEMBERED}), {MOST_REMEMBERED})")
    memory = ["_", *(f"v{unit}" for unit in remembered)]
    source = _TEMPLATE.format(
        remembered=" = ".join(memory),
        changed=", ".join(["calls", *memory[1:]]),
        inputs=", ".join(f"v{number}" for number in range(inputs)),
        lines="; ".join(lines),
        outputs=", ".join(_as_float(unit, name) for unit, (name, _) in units[-outputs:]),
    )
    exec(source, names := PYTHON | {"asarray": np.asarray})
    return names["bind"]


def _as_float(unit: int, activation: str) -> str:
    """A list of NumPy's numbers gives sums of that type, but `tanh` always gives a float."""
    return f"v{unit}" if "tanh" in FORMULAS[activation] else f"float(v{unit})"
