"""The activation functions as text, from which torch's, NumPy's and plain Python's are made."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

FORMULAS = {
    "tanh": "tanh(x)",
    "relu": "max(x, 0.0)",
    "leaky_relu": "max(x, 0.01 * x)",
    # torch's own sigmoid rounds the last few numbers of a batch in another way.
    "sigmoid": "0.5 + 0.5 * tanh(0.5 * x)",
    "linear": "x",
    # The rest are as neat-python has them, and are for model=graph alone.
    "steep_sigmoid": "0.5 + 0.5 * tanh(2.5 * x)",
    "steep_tanh": "tanh(2.5 * x)",
    "clamped": "min(max(x, -1.0), 1.0)",
    "gauss": "exp(-5 * x * x)",
    "sin": "sin(5 * min(max(x, -12.0), 12.0))",
    "hat": "max(1 - abs(x), 0.0)",
    "abs": "abs(x)",
    "square": "x * x",
    "cube": "x * x * x",
    "exp": "exp(min(x, 60.0))",
    "log": "log(max(x, 1e-7))",
    "inv": "x / max(x * x, 1e-30)",
    "softplus": "min(max(x, 0.0), 12.0) + 0.2 * log(1 + exp(-5 * abs(x)))",
    "lelu": "max(x, 0.005 * x)",
    "elu": "max(x, 0.0) + (exp(min(x, 0.0)) - 1)",
    "selu": "1.05070099 * max(x, 0.0) + 1.75809934 * (exp(min(x, 0.0)) - 1)",
}
MOST_REMEMBERED = 1e6  # the size of a node's value, which a loop could raise at every step


def library(module: Any, higher: Callable, lower: Callable) -> dict[str, Any]:
    """The functions that the formulas name."""
    named = {name: getattr(module, name) for name in ("tanh", "sin", "exp", "log")}
    return named | {"max": higher, "min": lower, "__name__": __name__}


def functions(names: dict[str, Callable]) -> dict[str, Callable]:
    return {name: eval(f"lambda x: {formula}", dict(names)) for name, formula in FORMULAS.items()}


PYTHON = library(math, max, min)
IN_NUMPY = functions(library(np, np.maximum, np.minimum))
