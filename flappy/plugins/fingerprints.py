"""A name for a user's function: a checksum of its instructions, and of the values that it reads.

It tells two lambdas apart in a comparison. No score and no kernel is trusted because of it.
"""

import dis
import functools
import inspect
import math
import random
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from flappy.plugins.lines import is_the_users

_MOST_VALUES = 100_000  # the nearest ones
_GENERATORS = ("Random", "RandomState", "Generator")  # Python's, NumPy's and torch's
_NOT_BEHAVIOUR = ("training", "_parameters", "_abc_impl")


def fingerprint(code: Any) -> str:
    """Eight hex digits, which are the same in every process for the same code and values."""

    checksum = 0
    for _, text in _walk(code):
        checksum = zlib.crc32(ascii(text).encode(), checksum)
    return f"{checksum:08x}"


def reaches_a_generator(code: Any) -> bool:
    """Whether it has an iterator or a random generator, whose state its fingerprint leaves out."""

    seeded = (random.choice.__self__, np.random.rand.__self__)  # type: ignore[attr-defined]
    return any(
        (isinstance(value, Iterator) or type(value).__name__ in _GENERATORS)
        and all(value is not ours for ours in seeded)
        for value, _ in _walk(code)
    )


def _walk(code: Any) -> Iterator[tuple[Any, Any]]:
    """Each value that it reaches, with what stands for that in the checksum."""

    waiting, visited = [code], dict[int, int]()
    for value in waiting:  # which grows
        if isinstance(value, int | float | complex | str | bytes | range | None):
            yield value, value
        elif id(value) in visited:
            yield value, ("as before", visited[id(value)])
        else:
            visited[id(value)] = len(visited)
            parts = list(_parts(value)) if len(waiting) < _MOST_VALUES else []
            yield value, (type(value).__name__, len(parts))
            waiting += parts


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        yield from value
    elif isinstance(value, set | frozenset):
        yield from sorted(value, key=repr)
    elif isinstance(value, Mapping):
        yield from (part for pair in value.items() for part in pair)
    elif isinstance(value, CodeType):
        yield from (value.co_code, *value.co_names, *value.co_consts)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, functools.partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, FunctionType) and is_the_users(value.__module__):
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
        yield from (value.__globals__.get(name) for name in global_names(value.__code__))
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # it has no value yet
                yield cell.cell_contents
    elif isinstance(value, type) and is_the_users(value.__module__):
        yield from (value.__name__, *value.__bases__)
        yield from (v for k, v in _members(value) if k[:2] != "__" or inspect.isfunction(v))
    elif isinstance(value, type | ModuleType) or inspect.isroutine(value):  # a library's
        yield getattr(value, "__name__", "")
    elif hasattr(value, "tolist"):  # an array or a tensor
        if (count := math.prod(getattr(value, "shape", ()))) > _MOST_VALUES:
            value = value.ravel()[:: count // _MOST_VALUES] if hasattr(value, "ravel") else value
        yield zlib.crc32(repr(value.tolist()).encode())
    else:
        yield from (type(value), *_members(value))
        for name, weights in (getattr(value, "_parameters", None) or {}).items():
            frozen = weights is not None and not weights.requires_grad  # the rest will evolve
            yield name, weights if frozen else weights is not None and tuple(weights.data.size())


def _members(value: Any) -> list[tuple[str, Any]]:
    return [(k, v) for k, v in getattr(value, "__dict__", {}).items() if k not in _NOT_BEHAVIOUR]


def global_names(code: CodeType) -> Iterator[str]:
    """The globals that a function reads, or the comprehensions within it do."""

    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for part in code.co_consts:
        if isinstance(part, CodeType):
            yield from global_names(part)
