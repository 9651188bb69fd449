"""An environment's spaces: describing them, and converting between its values and a network's."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from flappy.errors import BadInput

_LARGEST = float(np.finfo(np.float32).max)  # stands for a missing bound


def describe(observations: Any, actions: Any) -> dict[str, Any]:
    """The spaces as plain data, with the fields of `flappy.gymnasium.environment.Spaces`."""
    seen = {"parts": list(_parts(observations, [])), "picture": _picture(observations)}
    if isinstance(actions, spaces.Discrete) and actions.n > 1:
        return seen | {"actions": int(actions.n), "bounds": None}
    if isinstance(actions, spaces.Box) and actions.dtype.kind == "f":
        bounds = np.stack([actions.low.ravel(), actions.high.ravel()], 1).clip(-_LARGEST, _LARGEST)
        return seen | {"actions": len(bounds), "bounds": bounds.astype(np.float32).tolist()}
    raise BadInput(f"its action space is {actions}; it must be Discrete, or a Box of floats")


def _parts(space: Any, path: list) -> Iterator[dict[str, Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.spaces
        for key, part in inner.items() if isinstance(inner, dict) else enumerate(inner):
            yield from _parts(part, [*path, key])
    elif isinstance(space, spaces.Discrete):
        yield {"path": path, "shape": [int(space.n)], "first_choice": int(space.start)}
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        yield {"path": path, "shape": list(map(int, space.shape)), "first_choice": None}
    else:
        raise BadInput(
            f"its observation space has {space}; it must be a Box, Discrete or MultiBinary, or a "
            "Dict or Tuple of those"
        )


def _picture(space: Any) -> str | None:
    """Where an image has its channels; None if the observation is no image."""
    shape = space.shape if isinstance(space, spaces.Box) else ()
    if len(shape) == 3:
        return "channels_last" if shape[2] <= min(shape[:2]) else "channels_first"
    return "grey" if len(shape) == 2 and space.dtype == np.uint8 else None


def reader(space: Any) -> Callable[[Any], np.ndarray]:
    """Make a function that gives an observation as flat float32 values, a channel at a time."""
    if not isinstance(space, spaces.Box):
        return lambda seen: np.asarray(spaces.flatten(space, seen), np.float32)
    size = int(np.prod(space.shape))
    if _picture(space) == "channels_last":
        return lambda seen: np.asarray(seen, np.float32).transpose(2, 0, 1).reshape(size)
    return lambda seen: np.asarray(seen, np.float32).reshape(size)


def chooser(space: Any) -> Callable[[np.ndarray], Any]:
    """Make a function that turns logits into an action, as `Game.act` does."""
    if isinstance(space, spaces.Box):
        low, high = (bound.ravel().astype(np.float32) for bound in (space.low, space.high))
        return lambda logits: np.minimum(np.maximum(logits, low), high)
    if space.n == 2:
        return lambda logits: int(logits[0] > 0)
    return lambda logits: logits.argmax()


def writer(space: Any) -> Callable[[Any], Any]:
    """Make a function that gives one of our actions in the form that the environment takes."""
    if isinstance(space, spaces.Box):
        shape, dtype = space.shape, space.dtype
        return lambda action: action.astype(dtype).reshape(shape)  # a copy, which it may change
    first = int(space.start)
    return lambda index: first + int(index)
