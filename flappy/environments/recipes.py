"""Finding an environment by its id, and packing it for a worker to make.

An id can name a module to import, and a keyword argument a file to open. A checkpoint must choose
neither, so nothing here imports an id's module, and a text is passed on only if the user gave it.
"""

import copy
import dataclasses
import functools
import importlib
import importlib.util
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from flappy.checks.errors import BadInput

USER_MODULE = "flappy.game_module_"  # begins the name of each file that --game-module has run
ALLOWED: set[str] = set()  # the texts that the user has given in this process


class Recipe(NamedTuple):
    id: str
    spec: bytes  # Gymnasium's EnvSpec, pickled
    step_limit: int | None  # its own, which the spec no longer has
    timeout: float  # seconds, for any one call to the environment


def texts(value: Any) -> Iterator[str]:
    """Every text among the values of plain data."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from texts(item)


def recipe(id: str, kwargs: Mapping[str, Any], timeout: float) -> Recipe:
    """Look the id up among the registered environments, or raise BadInput."""
    gymnasium, (module, _, name) = _gymnasium(), id.rpartition(":")
    for key, value in kwargs.items():
        for text in set(texts(value)) - ALLOWED:
            raise BadInput(
                f"the stored game.kwargs.{key} holds the text {text!r}, which could name a file; "
                "if you trust it, repeat it after --allow"
            )
    try:
        spec = gymnasium.spec(name)
    except gymnasium.error.Error as error:
        fix = f"--game-module {module}" if module else "--game-module, with its module or .py file"
        raise BadInput(f"game.id={id}: {error} To import what registers it, add {fix}") from None
    try:
        # Gymnasium's wrappers for checks and for the step limit would only take time.
        bare = dataclasses.replace(
            spec,
            entry_point=_found(spec.entry_point),
            kwargs={**spec.kwargs, **kwargs, **_no_window(spec.kwargs)},
            max_episode_steps=None,
            order_enforce=False,
            disable_env_checker=True,
        )
        return Recipe(name, pack(bare), spec.max_episode_steps, timeout)
    except Exception as error:  # pickling runs the user's own code
        raise BadInput(f"{name} can't be sent to a worker process: {error}") from None


def pack(value: Any) -> bytes:
    """Pickle for a worker, with the code of classes that it couldn't import."""
    cloudpickle = importlib.import_module("cloudpickle")  # which comes with Gymnasium
    for name in [name for name in sys.modules if name.startswith(USER_MODULE)]:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    return cloudpickle.dumps(value)


def register_own(source: Any) -> str:
    """Register an environment, its class, or a function that makes one. Returns its id."""
    gymnasium = _gymnasium()
    maker, name, limit = source, getattr(source, "__name__", "Own"), None
    if isinstance(source, gymnasium.Env):
        maker, name = functools.partial(_copy, source), type(source.unwrapped).__name__
        limit = source.spec and source.spec.max_episode_steps
    id = "own/" + (re.sub(r"\W", "", name) or "Own")
    gymnasium.registry.pop(id, None)
    gymnasium.register(id, maker, max_episode_steps=limit)
    return id


def _copy(environment: Any, render_mode: str | None = None) -> Any:
    twin = copy.deepcopy(environment)
    if render_mode:
        twin.unwrapped.render_mode = render_mode
    return twin


def _no_window(kwargs: Mapping[str, Any]) -> dict[str, None]:
    return dict.fromkeys(kwargs.keys() & {"render_mode"})


def _found(entry_point: Any) -> Any:
    """A worker can't import a script or a notebook, so look up what they have defined now."""
    module, _, name = str(entry_point).partition(":")
    own = module == "__main__" or module.startswith(USER_MODULE)
    return getattr(sys.modules[module], name) if own else entry_point


def _gymnasium() -> Any:
    if not importlib.util.find_spec("gymnasium"):
        raise BadInput("game=gym needs Gymnasium: pip install gymnasium")
    return importlib.import_module("gymnasium")
