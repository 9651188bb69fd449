"""Finding an environment by its id, and packing it for a worker to make.

An id can name a module to import, and a keyword argument a file to open. A checkpoint must choose
neither, so nothing here imports an id's module, and a text is passed on only if the user gave it.
"""

import copy
import dataclasses
import functools
import itertools
import re
import sys
from collections.abc import Mapping
from typing import Any

import gymnasium

from flappy.errors import BadInput
from flappy.gymnasium.environment import OWN
from flappy.gymnasium.episodes import OLD_GYM, Recipe
from flappy.plugins.lines import USER_MODULE
from flappy.plugins.loading import ALLOWED, texts
from flappy.system.text import for_the_shell
from flappy.workers.packing import pack

_OURS = {"render_mode": "GIFs choose it", "max_episode_steps": "max_steps takes its place"}
_SOURCES: dict[str, Any] = {}  # those objects, by id


def recipe(id: str, kwargs: Mapping[str, Any], timeout: float, masks: bool) -> Recipe:
    """Pack the environment as it is now, with the values that its code reads."""
    if key := min(_OURS.keys() & kwargs.keys(), default=None):
        raise BadInput(f"game.kwargs.{key} has no effect, since {_OURS[key]}")
    spec, step_limit = bare_spec(id, kwargs)
    try:
        packed = pack(dataclasses.replace(spec, entry_point=_found(spec.entry_point)))
    except Exception as error:  # pickling runs the user's own code
        raise BadInput(f"{spec.id} can't be sent to a worker process: {error}") from None
    return Recipe(spec.id, timeout, packed, step_limit, masks)


def bare_spec(id: str, kwargs: Mapping[str, Any]) -> tuple[Any, int | None]:
    """Look the id up as `gymnasium.make` does, or raise BadInput. Returns its step limit too."""
    module, _, name = id.rpartition(":")
    for key, value in kwargs.items():
        if (text := min(set(texts(value)) - ALLOWED, default=None)) is not None:
            raise BadInput(
                f"the stored game.kwargs.{key} holds the text {text!r}, which could name a file; "
                f"if you trust it, add {for_the_shell([f'--allow={text}'])}, or repeat that setting"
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
        is_a_typo = not module and (near or "Did you mean" in str(error))
        advice = "" if is_a_typo else f" To register it, add {fix}"
        if "gym" in sys.modules and not is_a_typo:
            advice = f" If it is registered with the old `gym`, {OLD_GYM}"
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


def register_own(source: Any, resumed: str | None = None) -> str:
    """Register an environment, its class, or a function that makes one. Returns its id.

    Each source has an id of its own, so that no config comes to play another's. But it takes over
    that of a `resumed` run, if that was an object too.
    """
    maker, name = source, getattr(source, "__name__", "")
    if isinstance(source, gymnasium.vector.VectorEnv):
        raise BadInput("game= takes one environment, not a vector of them; the workers copy it")
    if not isinstance(source, type):
        maker, name = functools.partial(_made, source), name or type(source).__name__
    if hasattr(source, "unwrapped") and not isinstance(source, type):
        name = type(source.unwrapped).__name__
    stem = OWN + (re.sub(r"\W", "", name) or "Env")
    ids = (f"{stem}.{number}" if number > 1 else stem for number in itertools.count(1))
    id = next(id for id in ids if _SOURCES.get(id, source) is source)
    if resumed and resumed.startswith(OWN):
        id = resumed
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
