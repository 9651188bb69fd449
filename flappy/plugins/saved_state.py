"""What a user's own parts keep between calls: saving it, and leaving it undisturbed."""

import copy
import functools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.errors import BadInput
from flappy.plugins.fingerprints import global_names
from flappy.plugins.labels import Own
from flappy.plugins.lines import is_the_users

_STORABLE = (Tensor, bool, int, float, str, type(None))
_LARGEST_COPIED = 2**24  # bytes; a larger table is taken to be only read
_CPU = torch.device("cpu")


def isolated_copy(code: Any, depth: int = 5) -> Any:
    """A function or an object to call in its place, with copies of the values that it keeps.

    Validation calls a fitness too, which must not get into the user's own log or archive.
    """
    inner = functools.partial(isolated_copy, depth=depth - 1)
    if isinstance(code, list | set | deque):
        return copy.copy(code)
    if isinstance(code, Tensor | np.ndarray):
        if code.nbytes > _LARGEST_COPIED:
            return code
        return code.clone() if isinstance(code, Tensor) else code.copy()
    if depth == 0:
        return code
    if isinstance(code, dict):
        twin: Any = copy.copy(code)
        for key, value in code.items():
            twin[key] = inner(value)
        return twin
    if isinstance(code, functools.partial):
        return functools.partial(inner(code.func), *map(inner, code.args), **inner(code.keywords))
    if isinstance(code, MethodType):
        return MethodType(inner(code.__func__), inner(code.__self__))
    if isinstance(code, FunctionType) and _is_local(code):
        return _isolated_function(code, inner)
    if isinstance(code, SimpleNamespace) or (_is_local(type(code)) and hasattr(code, "__dict__")):
        vars(twin := copy.copy(code)).update(inner(vars(code)))
        return twin
    return code


def _isolated_function(code: FunctionType, inner: Callable[[Any], Any]) -> FunctionType:
    used = code.__globals__.keys() & set(global_names(code.__code__))
    names = code.__globals__ | {name: inner(code.__globals__[name]) for name in used}
    cells = [CellType() for _ in code.__closure__ or ()]
    for new, old in zip(cells, code.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            new.cell_contents = inner(old.cell_contents)
    defaults = tuple(map(inner, code.__defaults__ or ()))
    twin = FunctionType(code.__code__, names, None, defaults, tuple(cells))
    twin.__kwdefaults__, twin.__dict__ = inner(code.__kwdefaults__), inner(vars(code))
    return twin


def _is_local(code: Any) -> bool:
    """Whether the user wrote it. A copy of a library's object might close a file as it ends."""
    file = getattr(sys.modules.get(code.__module__), "__file__", None) or ""
    return is_the_users(code.__module__) and "-packages" not in file


def of_parts(parts: Iterable[Own]) -> dict[str, Any]:
    """By kind, the state of each function or object that has a `state_dict`."""
    states = {}
    for part in parts:
        if hasattr(part.code, "state_dict"):
            with part.running():
                states[part.kind] = saved(part.code.state_dict())
    return states


def load_into_parts(parts: Iterable[Own], states: Any, device: torch.device) -> None:
    for part in parts:
        if isinstance(states, Mapping) and part.kind in states:
            values = restored(states[part.kind], part.kind, device)
            with part.running():
                part.code.load_state_dict(values)


def saved(state: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of the values that `weights_only` can load, and the names of the others."""
    copies = _Copier(_CPU, to_numpy=False).copy(dict(state))
    unsaved = [name for name, value in copies.items() if not _storable(value)]
    return {"own": {k: v for k, v in copies.items() if k not in unsaved}, "unsaved": unsaved}


def restored(state: Any, kind: str, device: torch.device) -> dict[str, Any]:
    if not (isinstance(state, Mapping) and isinstance(state.get("own"), dict)):
        raise BadInput(f"its {kind} is damaged")
    if unsaved := state.get("unsaved"):
        raise BadInput(
            f"it lacks the {kind}'s {', '.join(map(str, unsaved))}, since only tensors, arrays and "
            "plain values are saved; give it `state_dict` and `load_state_dict` that use those"
        )
    return _Copier(device, to_numpy=True).copy(state["own"])


def _storable(value: Any) -> bool:
    if type(value) is dict:
        return all(map(_storable, (*value, *value.values())))
    return all(map(_storable, value)) if type(value) in (list, tuple) else type(value) in _STORABLE


class _Copier:
    """Copies values so that those which shared memory still do, as a view and its tensor must.

    An array is stored as {"numpy": tensor}.
    """

    def __init__(self, device: torch.device, to_numpy: bool) -> None:
        self._device, self._to_numpy = device, to_numpy
        self._copies: dict[int, tuple[Any, Any]] = {}  # by id: each, kept alive, and its copy
        self._memory: dict[int, torch.UntypedStorage] = {}  # by the original's address

    def copy(self, value: Any) -> Any:
        if id(value) not in self._copies:
            self._copies[id(value)] = value, self._new(value)
        return self._copies[id(value)][1]

    def _new(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return self._tensor(value, self._device)
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            return {"numpy": self._tensor(_viewed(np.asarray(value)), _CPU)}
        if type(value) is dict and self._to_numpy and list(value) == ["numpy"]:
            array = self._tensor(value["numpy"], _CPU).numpy()
            return array if array.ndim else array[()]
        if type(value) is dict:
            return {key: self.copy(part) for key, part in value.items()}
        return type(value)(map(self.copy, value)) if type(value) in (list, tuple) else value

    def _tensor(self, tensor: Tensor, device: torch.device) -> Tensor:
        memory, empty = tensor.untyped_storage(), torch.empty(0, dtype=tensor.dtype, device=device)
        if memory.data_ptr() not in self._memory:
            new = torch.UntypedStorage(memory.nbytes(), device=device)
            self._memory[memory.data_ptr()] = new.copy_(memory)
        place = (tensor.storage_offset(), tensor.shape, tensor.stride())
        return empty.set_(self._memory[memory.data_ptr()], *place)


def _viewed(array: np.ndarray) -> Tensor:
    """The array as a view of all the memory that it is a part of, where torch can have that."""
    whole = array.base if isinstance(array.base, np.ndarray) else array
    usual = whole.flags.c_contiguous and whole.flags.writeable and whole.dtype == array.dtype
    if not usual or min(array.strides, default=0) < 0 or not array.size:
        return torch.from_numpy(array.copy())
    offset = (array.ctypes.data - whole.ctypes.data) // array.itemsize
    strides = [stride // array.itemsize for stride in array.strides]
    return torch.from_numpy(whole).as_strided(array.shape, strides, offset)
