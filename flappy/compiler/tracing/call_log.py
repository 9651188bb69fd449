"""Knowing whether the rules have changed since they were traced, by running them again.

Whatever a user changes, be it a global, a file or a function, it can reach the kernel only as an
argument of a call to torch. So a trace logs each call. To check it, the code runs again and gets
the logged results, with nothing computed. If it makes the same calls, it gives the same program.
"""

import pickle
import sys
import zlib
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from flappy.compiler.tracing.trace import unseen
from flappy.compiler.tracing.while_loops import LoopFollower
from flappy.games import Courses, State
from flappy.games.state import tensors_in
from flappy.plugins.endless import QUESTIONS
from flappy.plugins.lines import current_line, failed_line

_PLAIN = {int, bool, str, type(None), type(...), torch.dtype, torch.device, torch.Size}
_SHARING_MEMORY = {Tensor.numpy, Tensor.__array__, Tensor.__dlpack__}


class _Changed(BaseException):
    """It passes through the user's code, whose own `except Exception` must not catch it."""


class CallLog(TorchFunctionMode):
    """The calls to torch on one path through a function, which `find` looks up anew each time."""

    def __init__(self, find: Callable[[], Callable], given: tuple) -> None:
        self._find, self._given = find, given
        self._calls: list[tuple[list, Any, list[int]]] = []  # a key, a result, its tensors' ids
        self._next: int | None = None  # None while it is logging
        self.integers: set[int] = set()  # among the arguments

    def record(self, function: Callable) -> Any:
        """Run the function that `find` has given, and log its calls."""
        result = self._run(function)
        self._result = self._key(result)
        return result

    def first_change(self) -> str | None:
        """Run it again. Returns the line at which it does something else, or None."""
        self._next = 0
        try:
            with torch.no_grad():
                result = self._run(self._find())
        except (_Changed, Exception) as error:
            return failed_line(error)
        same = self._next == len(self._calls) and self._key(result) == self._result
        return None if same else current_line()

    def _run(self, function: Callable) -> Any:
        self._ours = {id(tensor) for part in self._given for tensor in _parts(part)}
        self._contents: dict[int, tuple[Tensor, Hashable]] = {}
        self._loops = LoopFollower()
        with self:
            return function(*self._given)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _is_a_question(func, args):
            with self:
                if (answer := self._loops.answer(sys._getframe(1), args)) is not None:
                    return answer
        key = [func, *map(self._key, (*args, *kwargs.items()) if kwargs else args)]
        if self._next is None:
            result = func(*args, **kwargs or {})
            self._calls.append((key, result, made := [*map(id, tensors_in(result))]))
        elif self._next < len(self._calls) and self._calls[self._next][0] == key:
            _, result, made = self._calls[self._next]
            self._next += 1
        else:
            raise _Changed
        self._ours.update(made)
        if func in _SHARING_MEMORY:  # NumPy may write into it unseen
            self._ours.discard(id(args[0]))
        return result

    def _key(self, value: Any) -> Any:
        """Something that equals another argument's key only if torch would do the same with it."""
        if id(value) in self._ours:
            return id(value)
        if (kind := type(value)) in _PLAIN:
            if kind is int:
                self.integers.add(value)
            return kind, value
        if issubclass(kind, int):  # such as an IntEnum
            return int, int(value)
        if issubclass(kind, tuple | list):
            return kind, *map(self._key, value)
        if kind is slice:
            return kind, self._key((value.start, value.stop, value.step))
        if issubclass(kind, State):
            fields = [part for part in vars(value).values() if not isinstance(part, Courses)]
            return self._key(fields)
        if issubclass(kind, Tensor):  # from outside, such as a table
            if id(value) not in self._contents:
                self._contents[id(value)] = value, _content(value)
            return self._contents[id(value)][1]
        return pickle.dumps(value)


def _is_a_question(func: Any, args: tuple) -> bool:
    if func is Tensor.item:
        with unseen():
            return args[0].dtype == torch.bool
    return func in QUESTIONS


def _parts(given: Any) -> list[Tensor]:
    if not isinstance(given, State):
        return tensors_in(given)
    return tensors_in([*vars(given).values(), *vars(given.courses).values()])


def _content(tensor: Tensor) -> Hashable:
    with unseen():
        numbers = np.ascontiguousarray(tensor.numpy(force=True))
        return tensor.dtype, tensor.shape, zlib.crc32(numbers.data)
