"""The Python objects that a game's code can reach: its fields, globals, closures and helpers.

A trace takes them for constants. So a step must not change them, as a counter kept on the side
would, and if anything else changes them, such as a curriculum between generations, the game must be
traced again.
"""

import dis
import functools
import gc
import itertools
import random
import re
import sys
import threading
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.checks.lines import USER_MODULE, current_line, place
from flappy.games import Game
from flappy.games.originals import changes

_LIBRARIES = {"torch", "numpy", "flappy", "pydantic", *sys.stdlib_module_names}
_MOST_OBJECTS = 20_000  # the nearest are watched
_PLAIN = (int, float, complex, str, bytes, type(None), range, itertools.count, np.generic)

_BOOKKEEPING = re.compile(r"_abc_impl|__(dataclass|pydantic)_\w+|__(annotations|dict|weakref)__")

Part = tuple[str, Any, tuple[str, ...]]  # a name, its object, and the attributes that code reads


class Surroundings:
    """How they are at one moment."""

    def __init__(self, game: Game) -> None:
        self._own_modules = {type(game).__module__, *changes(game)}
        self._code: list[CodeType] = []
        self._marks: list[tuple[str, Any]] = []
        self._things: list[Any] = []  # kept, so that no other object gets the id of one
        waiting, seen = deque[Part]([(game.name, game, ())]), set[Any]()
        while waiting and len(self._marks) < _MOST_OBJECTS:
            name, thing, attributes = waiting.popleft()
            self._marks.append((name, _mark(thing)))
            self._things.append(thing)
            key = (id(thing), attributes if isinstance(thing, ModuleType) else ())
            if key not in seen and not isinstance(thing, (*_PLAIN, Tensor, np.ndarray)):
                seen.add(key)
                waiting += itertools.islice(self._parts(name, thing, attributes), _MOST_OBJECTS)

    def difference(self, earlier: "Surroundings") -> str:
        """The name of something that has changed since then, or "" if nothing has."""
        pairs = itertools.zip_longest(self._marks, earlier._marks)
        return next(((now or then)[0] for now, then in pairs if now != then), "")

    def line_that_uses(self, name: str) -> str | None:
        for code in self._code:
            for instruction in dis.get_instructions(code):
                if (
                    instruction.argval == name
                    and "FAST" not in instruction.opname
                    and instruction.positions
                ):
                    return place(code.co_filename, instruction.positions.lineno or 0)
        return None

    def _is_users(self, thing: Any) -> bool:
        module = str(getattr(thing, "__module__", ""))
        loaded = module.startswith(USER_MODULE)
        return loaded or module in self._own_modules or module.partition(".")[0] not in _LIBRARIES

    def _parts(self, name: str, thing: Any, attributes: tuple[str, ...]) -> Iterator[Part]:
        named: dict[str, Any] = {}
        if isinstance(thing, ModuleType):
            named = {key: vars(thing)[key] for key in attributes if key in vars(thing)}
        elif isinstance(thing, FunctionType) and self._is_users(thing):
            self._code += (code := _with_inner_code(thing.__code__))
            attributes = tuple(dict.fromkeys(word for part in code for word in part.co_names))
            every = thing.__globals__.keys() - {"__builtins__"} if "globals" in attributes else ()
            names = (*attributes, *sorted(every))
            named = {key: thing.__globals__[key] for key in names if key in thing.__globals__}
            named |= {
                key: sys.modules[key]
                for part in code
                for key in _imports_of(part)
                if key in sys.modules
            }
            named |= dict(zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True))
            named |= vars(thing) | {name: (thing.__defaults__, thing.__kwdefaults__)}
        elif isinstance(thing, FunctionType):
            named = {name: getattr(thing, "__wrapped__", None)}
        elif isinstance(thing, type):
            owners = [cls for cls in reversed(thing.__mro__) if self._is_users(cls)]
            members = ((key, member) for cls in owners for key, member in vars(cls).items())
            yield from ((k, v, attributes) for k, v in members if not _BOOKKEEPING.fullmatch(k))
        elif self._is_users(type(thing)) and hasattr(thing, "__dict__"):
            named = vars(thing) | {name: type(thing)}
        elif not isinstance(thing, random.Random | np.random.Generator | np.random.RandomState):
            inner = (
                [*thing, *thing.values()] if isinstance(thing, dict) else gc.get_referents(thing)
            )
            yield from ((name, part, attributes) for part in inner)
        yield from ((key, part, attributes) for key, part in named.items())


_TRACING = threading.local()


@contextmanager
def noting_files() -> Iterator[list[str]]:
    """Collect the lines at which this thread opens a file, whose content can't be watched."""
    _listen()
    _TRACING.readers = readers = list[str]()
    try:
        yield readers
    finally:
        del _TRACING.readers


@functools.cache
def _listen() -> None:
    def hook(event: str, _: tuple) -> None:
        if event == "open" and hasattr(_TRACING, "readers"):
            _TRACING.readers.append(current_line())

    sys.addaudithook(hook)


def _with_inner_code(code: CodeType) -> list[CodeType]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [code, *(part for constant in inner for part in _with_inner_code(constant))]


@functools.lru_cache(maxsize=1024)
def _imports_of(code: CodeType) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"]


def _mark(thing: Any) -> Any:
    """Something that changes when it does. What it contains gets marks of its own."""
    if isinstance(thing, _PLAIN):
        return repr(thing)
    if isinstance(thing, Tensor | np.ndarray):
        identity = id(thing)
        if isinstance(thing, Tensor):
            thing = thing.detach().cpu().flatten().contiguous().view(torch.uint8).numpy()
        return identity, zlib.crc32(thing.tobytes())
    if isinstance(thing, random.Random):
        return hash(thing.getstate())
    if isinstance(thing, np.random.Generator | np.random.RandomState):
        return repr(getattr(thing, "bit_generator", thing).__getstate__())
    if isinstance(thing, list | dict | set | deque):
        return len(thing)
    return thing.__code__ if isinstance(thing, FunctionType) else type(thing)
