"""What is known while one path through the user's code runs.

The code runs on real tensors, so torch works out every shape, stride and dtype. Beside a tensor's
memory lies a *shadow*, which holds the Value that each of its numbers stands for. A view shares
the shadow as it shares the memory, so slicing, reshaping and writing through a view need no code
here. A number with no Value in its shadow is a constant, and is read from the tensor itself.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch import Tensor

from flappy.checks.lines import current_line
from flappy.compiler.scalar.arithmetic import bitwise_and, cast, logical_not
from flappy.compiler.scalar.program import LIMITS, MAX_OPERATIONS, Program, TooLarge, Value, held_as
from flappy.compiler.tracing.refusals import refusal

Values = np.ndarray  # of Value objects, in a tensor's shape

_MOST_DECISIONS = 16  # on one path
_STAND_IN = 1  # what a traced number holds in the real tensor; nothing depends on it


def dtype_name(dtype: torch.dtype) -> str:
    if (name := str(dtype).removeprefix("torch.")) not in LIMITS:
        raise refusal(f"uses {dtype}", "use float32, float64, bool or an integer type")
    return name


def each(function: Callable[..., Any], *arrays: Any) -> Values:
    """Apply the function to each element. The arrays broadcast."""
    with np.errstate(all="ignore"):
        return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


@contextmanager
def unseen() -> Iterator[None]:
    """Let the tracer's own tensor code run past torch's hooks."""
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        yield


class Trace:
    def __init__(self, program: Program, answers: Sequence[bool] = ()) -> None:
        """Python's first branches on traced values get these answers, and later ones get True."""
        self.program, self._answers = program, answers
        self.decisions: dict[Value, bool] = {}
        self.lines: list[str] = []  # where each decision was asked for
        self.written: dict[Value, int] = {}  # how many decisions came before each
        self.in_network = False  # and not in the game
        # For some functions of ours, another that takes this trace too, and writes their values.
        self.stand_ins: dict[Callable, Callable[..., Any]] = {}
        self._own: dict[int, Tensor] = {}  # the tensors made so far, by the address of their memory
        self._shadows: dict[int, tuple[torch.dtype, Values]] = {}

    def made(self, tensor: Tensor) -> None:
        self._own.setdefault(tensor.untyped_storage().data_ptr(), tensor)

    def check_writable(self, tensor: Tensor) -> None:
        if tensor.numel() and tensor.untyped_storage().data_ptr() not in self._own:
            instead = "keep it in the state, or write into a `.clone()`"
            raise refusal("writes into a tensor that outlasts the step", instead)

    def _shadow(self, tensor: Tensor) -> Values | None:
        dtype, shadow = self._shadows.get(tensor.untyped_storage().data_ptr(), (None, None))
        if shadow is None:
            return None
        if dtype != tensor.dtype:
            raise refusal("views a tensor as another dtype", "convert it with `.to`")
        strides = [stride * shadow.itemsize for stride in tensor.stride()]
        return as_strided(shadow[tensor.storage_offset() :], tuple(tensor.shape), strides)

    def is_traced(self, tensor: Any) -> bool:
        shadow = self._shadow(tensor) if isinstance(tensor, Tensor) else None
        return shadow is not None and any(shadow.flat)

    def read(self, source: Tensor | float, dtype: torch.dtype | None = None) -> Values:
        """The values of a tensor or a Python number, converted to `dtype`."""
        if not isinstance(source, Tensor):
            source = torch.tensor(source, dtype=torch.double if type(source) is float else None)
        if source.numel() > MAX_OPERATIONS:
            raise TooLarge
        own, shadow = dtype_name(source.dtype), self._shadow(source)
        constant = functools.partial(self.program.constant, type=held_as(own))
        number = self.program.integer if own == "int64" else constant
        numbers = np.array(source.tolist(), object).reshape(source.shape)
        values = each(lambda value, real: value or number(real), shadow, numbers)
        if dtype in (None, source.dtype):
            return values
        return each(functools.partial(cast, dtype=dtype_name(dtype)), values)

    def write(self, tensor: Tensor, values: Values) -> Tensor:
        """Let the tensor stand for these values, converted to its dtype."""
        dtype, memory = dtype_name(tensor.dtype), tensor.untyped_storage()
        if not tensor.numel():
            return tensor
        if memory.data_ptr() not in self._shadows:
            shadow = np.empty(memory.nbytes() // tensor.element_size(), object)
            self._shadows[memory.data_ptr()] = tensor.dtype, shadow
            self.made(tensor)  # which keeps another tensor from getting its address
        flat = [cast(value, dtype) for value in np.broadcast_to(values, tensor.shape).flat]
        for value in flat:
            self.written.setdefault(value, len(self.decisions))
        numbers = [value.detail if value.is_constant else _STAND_IN for value in flat]
        tensor.copy_(torch.tensor(numbers, dtype=tensor.dtype).view(tensor.shape))
        traced = np.array([None if value.is_constant else value for value in flat], object)
        self._shadow(tensor)[...] = traced.reshape(tensor.shape)  # type: ignore[index]
        return tensor

    def tensor(self, values: Values, dtype: torch.dtype) -> Tensor:
        return self.write(torch.empty(values.shape, dtype=dtype), values)

    def decide(self, condition: Value) -> bool:
        """Answer Python's question. Another path will give the other answer."""
        if condition.op == "not":
            return not self.decide(condition.args[0])
        if condition.is_constant:
            return bool(condition.detail)
        if condition not in self.decisions:
            if (asked := len(self.decisions)) == _MOST_DECISIONS:
                raise refusal(
                    "loops or branches on values too often",
                    "choose with `torch.where`, and loop a fixed number of times",
                )
            self.decisions[condition] = self._answers[asked] if asked < len(self._answers) else True
            self.lines.append(current_line())
        return self.decisions[condition]

    def checked(self, value: Value, bad: Value, what: str) -> Value:
        """The same value. If the step uses it while `bad` holds, the run stops, as torch would."""
        if bad.is_always(0):
            return value
        for condition, answer in self.decisions.items():
            bad = bitwise_and(bad, condition if answer else logical_not(condition))
        words, bounds = f"{current_line()} {what}", (value.low, value.high)
        return self.program.make("checked", value.type, (value, bad), words, bounds)
