"""What a user's own parts keep between calls: saving it, and leaving it undisturbed."""

import copy
import functools
from collections import deque
from collections.abc import Iterable, Mapping
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.checks.errors import BadInput
from flappy.checks.lines import is_the_users
from flappy.checks.own import Own

_STORABLE = (Tensor, bool, int, float, str, type(None))
_CPU = torch.device("cpu")


def understudy(code: Any, depth: int = 4) -> Any:
    """A function or an object to call in its place, with copies of the lists and counts it keeps.

    Validation calls a fitness too, which must not get into the user's own log or archive.
    """
    inner = functools.partial(understudy, depth=depth - 1)
    if isinstance(code, list | set | deque):
        return copy.copy(code)
    if depth == 0:
        return code
    if isinstance(code, dict):
        (twin := copy.copy(code)).update({key: inner(value) for key, value in code.items()})
        return twin
    if isinstance(code, functools.partial):
        return functools.partial(inner(code.func), *map(inner, code.args), **inner(code.keywords))
    if isinstance(code, MethodType):
        return MethodType(inner(code.__func__), inner(code.__self__))
    if isinstance(code, FunctionType) and is_the_users(code.__module__):
        used = code.__globals__.keys() & set(code.__code__.co_names)
        names = code.__globals__ | {name: inner(code.__globals__[name]) for name in used}
        cells = tuple(CellType(inner(cell.cell_contents)) for cell in code.__closure__ or ())
        function = FunctionType(
            code.__code__, names, None, tuple(map(inner, code.__defaults__ or ())), cells
        )
        function.__kwdefaults__, function.__dict__ = inner(code.__kwdefaults__), inner(vars(code))
        return function
    if is_the_users(type(code).__module__) and hasattr(code, "__dict__"):
        vars(twin := copy.copy(code)).update(inner(vars(code)))
        return twin
    return code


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
