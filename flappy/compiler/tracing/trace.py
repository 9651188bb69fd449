"""What is known while one path through the user's code runs.

The code runs on real tensors, so torch works out every shape, stride and dtype. Beside a tensor's
memory lies a *shadow*, which holds the label of each of its numbers (see traced.py). A view shares
the shadow as it shares the memory, so slicing, reshaping and writing through a view need no code
here. A number with a 0 in its shadow is a constant, and is read from the tensor itself.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch import Tensor

from flappy.compiler.scalar.arithmetic import bitwise_and, cast, logical_not
from flappy.compiler.scalar.loops import checked
from flappy.compiler.scalar.program import BOOL, LIMITS, Program, Value
from flappy.compiler.tracing.lazy import Lazy, mapped
from flappy.compiler.tracing.refusals import check_size, refusal
from flappy.compiler.tracing.traced import Table, Traced, Values
from flappy.plugins.lines import current_line

_MOST_DECISIONS = 16  # on one path
_STAND_IN = 1  # what a traced number holds in the real tensor; nothing depends on it
_FEW_CONSTANTS = 12  # more different floats than this are data, and not part of the rules


def dtype_name(dtype: torch.dtype) -> str:
    if (name := str(dtype).removeprefix("torch.")) not in LIMITS:
        raise refusal(f"uses {dtype}", "use float32, float64, bool or an integer type")
    return name


@contextmanager
def unseen() -> Iterator[None]:
    """Let the tracer's own tensor code run past torch's hooks."""
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        yield


def address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


class Trace:
    def __init__(self, program: Program, answers: Sequence[bool] = ()) -> None:
        """Python's first branches on traced values get these answers, and later ones get True."""
        self.program, self._answers = program, answers
        self.decisions: dict[Value, bool] = {}
        self.lines: list[str] = []  # where each decision was asked for
        self.written: list[tuple[int, Traced]] = []  # after so many decisions
        self.in_network = False  # and not in the game
        # For some functions of ours, another that takes this trace too, and writes their values.
        self.stand_ins: dict[Callable, Callable[..., Any]] = {}
        self.open_loops: list[Any] = []  # see while_loops.py
        self.in_a_batch: dict[Value, bool] = {}  # what other episodes can make an `any` or an `all`
        self.writable: set[int] = set()  # addresses of tensors' memory
        self._made: list[Tensor] = []  # so that no other tensor gets the address of one
        self._shadows: dict[int, tuple[torch.dtype, np.ndarray]] = {}

    def made(self, tensor: Tensor) -> None:
        self._made.append(tensor)
        self.writable.add(address(tensor))

    def check_writable(self, tensor: Tensor) -> None:
        for loop in self.open_loops:
            loop.written.add(address(tensor))
        if not tensor.numel() or address(tensor) in self.writable:
            return
        if self.open_loops:
            instead = "write into it by its own name, in the loop's own lines"
            raise refusal("writes into a tensor from before the loop", instead)
        instead = "keep it in the state, or write into a `.clone()`"
        raise refusal("writes into a tensor that outlasts the step", instead)

    def _shadow(self, tensor: Tensor) -> np.ndarray | None:
        dtype, shadow = self._shadows.get(address(tensor), (None, None))
        if shadow is None:
            return None
        if dtype != tensor.dtype:
            raise refusal("views a tensor as another dtype", "convert it with `.to`")
        strides = [stride * shadow.itemsize for stride in tensor.stride()]
        return as_strided(shadow[tensor.storage_offset() :], tuple(tensor.shape), strides)

    def is_traced(self, tensor: Any) -> bool:
        shadow = self._shadow(tensor) if isinstance(tensor, Tensor) else None
        return shadow is not None and bool(shadow.any())

    def traced(self, source: Tensor | float, dtype: torch.dtype | None = None) -> Traced:
        """What a tensor or a Python number holds now, converted to `dtype`."""
        if not isinstance(source, Tensor):
            source = torch.tensor(source, dtype=torch.double if type(source) is float else None)
        own, wanted = dtype_name(source.dtype), dtype_name(dtype or source.dtype)
        if (shadow := self._shadow(source)) is None or not shadow.any():
            return self._constants(source.to(dtype or source.dtype))
        labels = shadow.copy()
        if not labels.all():
            constant = labels == 0
            labels[constant] = self._constants(source[torch.as_tensor(constant)]).labels
        given = Traced(self.program, labels)
        if own == wanted:
            return given
        result = mapped(functools.partial(cast, dtype=wanted), given)
        if own == BOOL and isinstance(lazy := result.sources()[0], Lazy):
            lazy.flags = given
        return result

    def _constants(self, tensor: Tensor) -> Traced:
        """A few become part of the code. Many become a table, which is an input of the kernel."""
        numbers, program = tensor.numpy(force=True), self.program
        numbers = np.array(numbers[tuple(slice(None if n else 1) for n in tensor.stride())])
        if numbers.size > 1 and numbers.tobytes() == numbers.flat[:1].tobytes() * numbers.size:
            numbers = numbers.flat[:1]
        is_data = numbers.size > _FEW_CONSTANTS and _is_data(numbers.ravel())
        if is_data or numbers.size > program.unrolled:
            return Table(program, numbers).whole().reshape(numbers.shape).broadcast(tensor.shape)
        return Traced.constant(program, numbers).broadcast(tensor.shape)

    def read(self, source: Tensor | float, dtype: torch.dtype | None = None) -> Values:
        return self.traced(source, dtype).values()

    def write(self, tensor: Tensor, numbers: Traced) -> Tensor:
        """Let the tensor stand for these numbers, which have its dtype."""
        if not tensor.numel():
            return tensor
        check_size(tensor.numel())
        if address(tensor) not in self._shadows:
            shadow = np.zeros(tensor.untyped_storage().nbytes() // tensor.element_size(), np.int64)
            self._shadows[address(tensor)] = tensor.dtype, shadow
            self.made(tensor)
        self.written.append((len(self.decisions), numbers))
        labels = numbers.labels.copy()
        real = np.full(numbers.shape, _STAND_IN, dtype_name(tensor.dtype))
        for source, mask, places in numbers.parts():
            if isinstance(source, Table):
                labels[mask], real[mask] = 0, source.numbers[places[mask]]
            if source:
                continue
            for number in set(places[mask].tolist()):
                if (value := self.program.values[number]).is_constant:
                    real[labels == number] = value.detail
                    labels[labels == number] = 0
        tensor.copy_(torch.from_numpy(real))
        self._shadow(tensor)[...] = labels  # type: ignore[index]
        return tensor

    def tensor(self, numbers: Traced, dtype: torch.dtype) -> Tensor:
        return self.write(torch.empty(numbers.shape, dtype=dtype), numbers)

    def holding(self, value: Value, dtype: torch.dtype) -> Tensor:
        """A tensor with no axes."""
        return self.tensor(Traced.of(self.program, value), dtype)

    def decide(self, condition: Value) -> bool:
        """Answer Python's question. Another path will give the other answer."""
        if condition.is_constant:
            return bool(condition.detail)
        if condition.free:  # it differs from one round of a loop to the next
            if condition in self.in_a_batch:
                return self.in_a_batch[condition]
            raise refusal("branches on a value inside a loop", "choose with `torch.where`")
        if condition.op == "not":
            return not self.decide(condition.args[0])
        if condition not in self.decisions:
            if (asked := len(self.decisions)) == _MOST_DECISIONS:
                raise refusal(
                    f"branches on values over {_MOST_DECISIONS} times",
                    "choose with `torch.where`. A loop must end by `while mask.any():` or `if …: "
                    "break`, and its source must be in a file or a plain notebook cell",
                )
            self.decisions[condition] = self._answers[asked] if asked < len(self._answers) else True
            self.lines.append(current_line())
        return self.decisions[condition]

    @property
    def gets_here(self) -> Value:
        """Whether an episode takes this path, and this round of any loop."""
        reached = self.open_loops[-1].goes_on if self.open_loops else self.program.constant(1, BOOL)
        for condition, answer in self.decisions.items():
            reached = bitwise_and(reached, condition if answer else logical_not(condition))
        return reached

    def checker(self, what: str) -> Callable[[Value, Value], Value]:
        """Make `check(value, bad)`, for a mistake at this line at which torch would stop."""
        words, reached = f"{current_line()} {what}", self.gets_here
        return lambda value, bad: checked(value, bitwise_and(bad, reached), words)


def _is_data(numbers: np.ndarray) -> bool:
    """Whether they are floats that follow no simple rule, such as weights or the ends of walls."""
    if numbers.dtype.kind != "f" or len(np.unique(numbers)) <= _FEW_CONSTANTS:
        return False
    with np.errstate(all="ignore"):
        return not np.allclose(np.diff(numbers), numbers[1] - numbers[0], 1e-4)
