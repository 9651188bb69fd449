"""Finding the line at which a user's code goes wrong, by watching it run a line at a time.

That is slow, so it is done only once something is known to be wrong.
"""

import pickle
import random
import sys
from collections import Counter
from collections.abc import Callable, Hashable
from types import FrameType
from typing import Any

import numpy as np

from flappy.plugins.lines import is_the_users, place

Work = Callable[[], object]
Reader = Callable[[Any], np.ndarray | None]  # the part of a variable to compare, if it has one


def line_that_draws(work: Work) -> str | None:
    """The line at which the work draws from Python's, NumPy's or torch's global generator.

    None if it doesn't, or if it seeds that generator first, and so leaves it as the last call did.
    """
    before, lines = _global_generators(), list[str]()

    def after_line(line: str, _: Hashable, variables: dict[str, Any]) -> None:
        if not lines and _global_generators() != before:
            lines.append(line)

    work()
    if _global_generators() == before:
        return None
    before = _global_generators()
    _watch(work, after_line)
    return lines[0] if lines and _global_generators() != before else None


def line_that_differs(first: tuple[Work, Reader], second: tuple[Work, Reader]) -> str | None:
    """The first line that gives some variable another value in one run than in the other."""
    others = _variables(*second)
    for moment, (line, values) in _variables(*first).items():
        _, theirs = others.get(moment, ("", {}))
        if any(_differ(values[name], theirs[name]) for name in values.keys() & theirs.keys()):
            return line
    return None


def _differ(a: np.ndarray, b: np.ndarray) -> bool:
    tolerance = 1e-4 if a.dtype.kind == "f" else 0
    return a.shape == b.shape and not np.allclose(a, b, tolerance, tolerance, equal_nan=True)


def _variables(work: Work, read: Reader) -> dict[Hashable, tuple[str, dict[str, np.ndarray]]]:
    """For each moment of the run, the line that has just ended and the variables after it."""
    found: dict[Hashable, tuple[str, dict[str, np.ndarray]]] = {}
    visits = Counter[Hashable]()

    def after_line(line: str, where: Hashable, variables: dict[str, Any]) -> None:
        visits[where] += 1
        values = {name: read(value) for name, value in variables.items()}
        found[where, visits[where]] = line, {k: v for k, v in values.items() if v is not None}

    _watch(work, after_line)
    return found


def _watch(work: Work, after_line: Callable[[str, Hashable, dict[str, Any]], None]) -> None:
    """Call `after_line(line, where it goes on, variables)` between the lines of the user's code."""
    running: dict[FrameType | None, str] = {}  # the line that each function is at

    def hook(frame: FrameType, event: str, returned: Any) -> Any:
        generated = frame.f_code.co_filename == "<string>" and frame.f_code.co_name == "__init__"
        if generated or not is_the_users(frame.f_globals.get("__name__")):
            return None
        here = place(frame.f_code.co_filename, frame.f_lineno or 0)
        line = running.get(frame) or running.get(frame.f_back, here)
        after_line(line, (here, event), {**frame.f_locals, "the result": returned})
        running[frame] = here
        return hook

    before = sys.gettrace()  # a debugger's
    sys.settrace(hook)
    try:
        work()
    finally:
        sys.settrace(before)


def _global_generators() -> tuple:
    torch = sys.modules.get("torch")  # a Gymnasium worker has none
    numpys = pickle.dumps(np.random.get_state(legacy=False))
    return random.getstate(), numpys, torch and torch.get_rng_state().numpy().tobytes()
