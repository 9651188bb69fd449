"""Finding an environment by its id, and packing it for a worker to make.

An id can name a module to import, and a keyword argument a file to open. A checkpoint must choose
neither, so nothing here imports an id's module, and a text is passed on only if the user gave it.
"""

import copy
import dataclasses
import functools
import importlib
import importlib.util
import itertools
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from flappy.errors import BadInput
from flappy.plugins.lines import USER_MODULE

ALLOWED: set[str] = set()  # the texts that the user has given in this process
OWN = "own/"  # begins the id of an environment that was passed as an object
_SOURCES: dict[str, Any] = {}  # those objects, by id


class Recipe(NamedTuple):
    id: str
    spec: bytes  # Gymnasium's EnvSpec, pickled
    step_limit: int | None  # its own, which the spec may have lost
    timeout: float  # seconds, for any one call to the environment


def texts(value: Any) -> Iterator[str]:
    """Every text in plain data, with the keys of its dicts."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from texts(item)


def recipe(id: str, kwargs: Mapping[str, Any], timeout: float) -> Recipe:
    """Pack the environment as it is now, with the values that its code reads."""
    spec, step_limit = bare_spec(id, kwargs)
    try:
        packed = pack(dataclasses.replace(spec, entry_point=_found(spec.entry_point)))
    except Exception as error:  # pickling runs the user's own code
        raise BadInput(f"{spec.id} can't be sent to a worker process: {error}") from None
    return Recipe(spec.id, packed, step_limit, timeout)


def bare_spec(id: str, kwargs: Mapping[str, Any]) -> tuple[Any, int | None]:
    """Look the id up as `gymnasium.make` does, or raise BadInput. Returns its step limit too."""
    gymnasium, (module, _, name) = _gymnasium(), id.rpartition(":")
    for key, value in kwargs.items():
        for text in set(texts(value)) - ALLOWED:
            raise BadInput(
                f"the stored game.kwargs.{key} holds the text {text!r}, which could name a file; "
                f"if you trust it, add {shlex.quote(f'--allow={text}')}, or repeat that setting"
            )
    if name.startswith(OWN) and name not in gymnasium.registry:
        raise BadInput(f"{name} was passed as an object, so only Python can play it, with game=...")
    try:
        namespace, stem, version = (ids := gymnasium.envs.registration).parse_env_id(name)
        version = ids.find_highest_version(namespace, stem) if version is None else version
        spec = gymnasium.spec(ids.get_env_id(namespace, stem, version))
    except gymnasium.error.Error as error:
        fix = f"--game-module {module}" if module else "--game-module, with its module or .py file"
        near = isinstance(error, gymnasium.error.VersionNotFound | gymnasium.error.DeprecatedEnv)
        advice = (
            ""
            if not module and (near or "Did you mean" in str(error))
            else f" To register it, add {fix}"
        )
        raise BadInput(f"game.id={id}: {error}{advice}") from None
    # Gymnasium's wrappers for checks and for the step limit would only take time. Any further
    # wrapper may need that limit, as TimeAwareObservation does.
    bare = dataclasses.replace(
        spec,
        kwargs={**spec.kwargs, **kwargs, **_no_window(spec.kwargs)},
        max_episode_steps=spec.max_episode_steps if spec.additional_wrappers else None,
        order_enforce=False,
        disable_env_checker=True,
    )
    return bare, spec.max_episode_steps


def pack(value: Any) -> bytes:
    """Pickle for a worker, with the code of classes that it couldn't import."""
    cloudpickle = importlib.import_module("cloudpickle")  # which comes with Gymnasium
    for name in [name for name in sys.modules if name.startswith(USER_MODULE)]:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    return cloudpickle.dumps(value)


def register_own(source: Any, id: str | None = None) -> str:
    """Register an environment, its class, or a function that makes one. Returns its id.

    Unless `id` is given, each source has its own, so that no config comes to play another's.
    """
    gymnasium, maker, name = _gymnasium(), source, getattr(source, "__name__", "")
    if isinstance(source, gymnasium.vector.VectorEnv):
        raise BadInput("game= takes one environment, not a vector of them; the workers copy it")
    if not isinstance(source, type):
        maker, name = functools.partial(_made, source), name or type(source).__name__
    if isinstance(source, gymnasium.Env):
        name = type(source.unwrapped).__name__
    stem = OWN + (re.sub(r"\W", "", name) or "Env")
    ids = (f"{stem}.{number}" if number > 1 else stem for number in itertools.count(1))
    id = id or next(id for id in ids if _SOURCES.get(id, source) is source)
    _SOURCES[id] = source
    gymnasium.registry.pop(id, None)
    gymnasium.register(id, maker)
    return id


def _made(source: Any, render_mode: str | None = None, **kwargs: Any) -> Any:
    """From a function, or as a copy of an instance. Neither need know of `render_mode`."""
    if kwargs and not callable(source):
        raise BadInput(f"game.kwargs.{min(kwargs)} has no effect on an environment that is made")
    env = source(**kwargs) if callable(source) else copy.deepcopy(source)
    if render_mode:
        env.unwrapped.render_mode = render_mode
    return env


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
