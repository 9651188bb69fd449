"""An environment's spaces: describing them, and converting between its values and a network's."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from flappy.errors import BadInput
from flappy.workers.legal import NUMBER, logits_for, only_legal

_LARGEST = float(np.finfo(np.float32).max)  # stands for a missing bound
_KNOWN = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def describe(observations: Any, actions: Any) -> dict[str, Any]:
    """The spaces as plain data, with the fields of `flappy.gymnasium.environment.Spaces`."""
    parts = [_part(path, space) for path, space in _leaves(observations, "observation")]
    if not parts:
        raise BadInput("its observation is only text")
    seen = {
        "parts": parts,
        "picture": _picture(observations),
        "countable": is_countable(observations),
    }
    if _is_one_choice(actions):
        return seen | {"actions": int(actions.n), "bounds": None, "choices": [int(actions.n)]}
    names, bounds = zip(*_outputs(actions), strict=True)
    plain = isinstance(actions, spaces.Box) and actions.dtype.kind == "f"
    outputs = {
        "actions": len(bounds),
        "bounds": np.array(bounds, np.float32).tolist(),
        "choices": _choices(actions),
    }
    return seen | outputs | {"names": [] if plain else list(names)}


def texts(observations: Any) -> list[str]:
    """The names of the parts that a network doesn't see."""
    return [_name(path) for path, space in _walk(observations, ()) if _is_text(space)]


def is_countable(observations: Any) -> bool:
    """Whether it has only whole numbers, as a board has, and is no picture."""
    whole = all(space.dtype.kind != "f" for _, space in _leaves(observations, "observation"))
    return whole and not _picture(observations)


def _walk(space: Any, path: tuple) -> Iterator[tuple[tuple, Any]]:
    """The spaces inside any Dicts and Tuples, with the keys that lead to each."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in _members(space):
            yield from _walk(part, (*path, key))
    else:
        yield path, space


def _members(space: Any) -> Iterable[tuple]:
    return space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)


def _leaves(whole: Any, what: str) -> Iterator[tuple[tuple, Any]]:
    for path, space in _walk(whole, ()):
        if isinstance(space, _KNOWN):
            yield path, space
        elif what == "action" or not _is_text(space):
            raise BadInput(
                f"its {what} space has {space}; it must be a Box, Discrete, MultiDiscrete or "
                "MultiBinary, or a Dict or Tuple of those"
            )


def _is_text(space: Any) -> bool:
    return np.dtype(space.dtype).kind == "U"


def _name(path: tuple) -> str:
    return ".".join(map(str, path))


# Observations.


def _part(path: tuple, space: Any) -> dict[str, Any]:
    part = {"path": list(path), "shape": list(map(int, space.shape)), "first_choice": None}
    if isinstance(space, spaces.Discrete):
        return part | {"shape": [int(space.n)], "first_choice": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return part | {"shape": [int(space.nvec.sum())], "offsets": _offsets(space).tolist()}
    return part


def _offsets(space: Any) -> np.ndarray:
    """What to add to each of a MultiDiscrete's values, to find the place of its 1."""
    counts = space.nvec.ravel().astype(np.int64)
    return np.cumsum(counts) - counts - space.start.ravel()


def _picture(space: Any) -> str | None:
    """Where an image has its channels; None if the observation is no image."""
    shape = space.shape if isinstance(space, spaces.Box) else ()
    if len(shape) == 3:
        return "channels_last" if shape[2] <= min(shape[:2]) else "channels_first"
    return "grey" if len(shape) == 2 and space.dtype == np.uint8 else None


def reader(space: Any) -> Callable[[Any], np.ndarray]:
    """Make a function that gives an observation as flat float32 values, a channel at a time."""
    if _picture(space) == "channels_last":
        return lambda seen: np.asarray(seen, np.float32).transpose(2, 0, 1).ravel()
    if isinstance(space, _KNOWN):
        return _leaf_reader(space)
    readers = [(path, _leaf_reader(leaf)) for path, leaf in _leaves(space, "observation")]
    return lambda seen: np.concatenate(
        [read(functools.reduce(operator.getitem, path, seen)) for path, read in readers]
    )


def _leaf_reader(space: Any) -> Callable[[Any], np.ndarray]:
    size = spaces.flatdim(space)
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return lambda seen: np.asarray(seen, np.float32).reshape(size)
    single = isinstance(space, spaces.Discrete)
    offsets: Any = -int(space.start) if single else _offsets(space).reshape(space.shape)

    def one_hot(seen: Any) -> np.ndarray:
        values = np.zeros(size, np.float32)
        values[offsets + (int(seen) if single else np.asarray(seen, np.int64))] = 1
        return values

    return one_hot


# Actions. Ours is an index if the space is one choice. Otherwise it is the logits themselves,
# clipped and masked, and `writer` makes any choices.


def _is_one_choice(space: Any) -> bool:
    return isinstance(space, spaces.Discrete) and space.n > 1


def _choices(whole: Any) -> list[int]:
    """For each number in an action: how many values it chooses from, or NUMBER."""
    counts: list[int] = []
    for _, space in _leaves(whole, "action"):
        if isinstance(space, spaces.Discrete):
            counts.append(int(space.n))
        elif isinstance(space, spaces.MultiDiscrete):
            counts += space.nvec.ravel().tolist()
        else:
            counts += [NUMBER if isinstance(space, spaces.Box) else 2] * spaces.flatdim(space)
    return counts


def _outputs(whole: Any) -> Iterator[tuple[str, tuple[float, float]]]:
    """Each logit's name and bounds."""
    for path, space in _leaves(whole, "action"):
        for index, count in enumerate(_choices(space)):
            name = _name((*path, index) if space.shape else path) or "0"
            name = f"a{name}" if name[0].isdigit() else name
            if count == NUMBER:
                bounds = np.array([space.low.flat[index], space.high.flat[index]], float)
                yield name, tuple(bounds.clip(-_LARGEST, _LARGEST))
                continue
            first = int(np.broadcast_to(getattr(space, "start", 0), space.shape).flat[index])
            for value in range(first + count - logits_for(count), first + count):
                yield f"{name}={value}{' if > 0' if count == 2 else ''}", (-_LARGEST, _LARGEST)


def chooser(space: Any) -> Callable[[np.ndarray, Any], Any]:
    """Make a function from logits, and a mask or None, to one of our actions."""
    choices, is_one_choice = _choices(space), _is_one_choice(space)
    low, high = np.array([bounds for _, bounds in _outputs(space)], np.float32).T.copy()

    def choose(logits: np.ndarray, mask: Any) -> Any:
        if mask is not None:
            if len(legal := _flags(mask, space)) != sum(choices):
                raise BadInput(
                    f"the action mask has {len(legal)} values, and {space} has {sum(choices)} "
                    "choices, at two for each bit; game.masks=false leaves the mask out"
                )
            logits = only_legal(np, logits, legal, choices)
        if is_one_choice:
            return _choose(logits, choices[0])
        return np.minimum(np.maximum(logits, low), high)

    return choose


def acting(choices: Sequence[int], action: Sequence[float]) -> list[int]:
    """The places of the logits that act. With two choices, one acts if it is above 0."""
    places, start = [], 0
    for count in choices or [NUMBER] * len(action):
        choice = int(_choose(np.array(action[start : start + logits_for(count)]), count))
        if count != 2 or choice:
            places.append(start if count == 2 else start + choice)
        start += logits_for(count)
    return places


def _choose(logits: np.ndarray, count: int) -> Any:
    return int(logits.item() > 0) if count == 2 else logits.argmax()


def _flags(mask: Any, space: Any) -> np.ndarray:
    """A mask as flat bools. It may be nested as the space is, with None for a Box."""
    if isinstance(mask, Mapping):
        return np.concatenate([_flags(mask.get(key), part) for key, part in space.spaces.items()])
    if isinstance(mask, tuple | list) and not np.isscalar(mask[0]):
        inner = space.spaces if isinstance(space, spaces.Tuple) else [space] * len(mask)
        return np.concatenate([*map(_flags, mask, inner)])
    return np.asarray(() if mask is None else mask, bool).ravel()


def writer(space: Any) -> Callable[[Any], Any]:
    """Make a function that gives one of our actions in the form that the environment takes."""
    if _is_one_choice(space):
        first = int(space.start)
        return lambda index: first + int(index)
    return _writer(space, 0)[0]


def _writer(space: Any, start: int) -> tuple[Callable[[np.ndarray], Any], int]:
    """For a space whose logits begin at `start`. It also returns where they end."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        writers = {}
        for key, part in _members(space):
            writers[key], start = _writer(part, start)
        if isinstance(space, spaces.Dict):
            return lambda action: {key: write(action) for key, write in writers.items()}, start
        return lambda action: tuple(write(action) for write in writers.values()), start

    choices, shape, dtype = _choices(space), space.shape, space.dtype
    ends = np.cumsum([start, *map(logits_for, choices)]).tolist()
    places, first = (
        [*zip(map(slice, ends, ends[1:]), choices, strict=True)],
        getattr(space, "start", 0),
    )

    def write(action: np.ndarray) -> Any:
        if not isinstance(space, spaces.Box):
            values = np.array([_choose(action[place], count) for place, count in places], dtype)
            return values.reshape(shape) + first
        values = action[start : ends[-1]].reshape(shape)
        return (values if dtype.kind == "f" else np.rint(values)).astype(
            dtype
        )  # a copy, for it to change

    return write, ends[-1]


def action(space: Any, output: Any, mask: Any = None) -> Any:
    """Turn a champion's output for one observation into an action of this action space.

    With `mask`, such as `info["action_mask"]`, it is a legal one.
    """
    logits = np.asarray(
        output.tolist() if hasattr(output, "tolist") else output, np.float32
    ).ravel()
    return writer(space)(chooser(space)(logits, mask))
