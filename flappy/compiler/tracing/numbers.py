"""`state.time` while tracing: it differs from lane to lane, but must act as a Python number."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from flappy.compiler.tracing.refusals import refusal

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift")
_BITWISE = ("and", "or", "xor")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class Number(Tensor):
    """A tensor with no axes. With other Python numbers it computes in int64 or float64."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def of(tensor: Tensor) -> "Number":
        tensor.__class__ = Number
        return tensor  # type: ignore[return-value]

    def __hash__(self) -> int:
        raise refusal("looks the time up in a set or a dict", "use a tuple, or a tensor as a table")

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return Number.of(torch.abs(self.to(self.dtype if self.is_floating_point() else torch.long)))

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other


def _operator(name: str, reflected: bool = False) -> Callable[[Number, Any], Any]:
    function, order = getattr(operator, f"__{name}__"), slice(None, None, -1 if reflected else 1)

    def apply(number: Number, other: Any) -> Any:
        if isinstance(other, Tensor) and not isinstance(other, Number):
            return function(*[as_operand(number, [other]), other][order])
        if not isinstance(other, Number | int | float):
            return NotImplemented
        pair = [_plain(number), _plain(other)]
        floats = name == "truediv" or any(x.is_floating_point() for x in pair)
        floats = floats or (name == "pow" and bool(pair[order][1] < 0))
        if floats or name not in _BITWISE:
            pair = [x.to(torch.float64 if floats else torch.int64) for x in pair]
        return Number.of(function(*pair[order]))

    return apply


def _plain(x: Any) -> Tensor:
    if isinstance(x, Tensor):
        return x.view(())
    return torch.tensor(x, dtype=torch.float64 if isinstance(x, float) else None)


def as_operand(number: Number, tensors: list[Tensor]) -> Tensor:
    """A Python float that meets tensors is a float32, unless one of them is a float64."""
    narrow = number.is_floating_point() and all(t.dtype != torch.float64 for t in tensors)
    return number.view(()).float() if narrow and tensors else number.view(())


for _name in (*_ARITHMETIC, *_BITWISE, *_COMPARISONS):
    setattr(Number, f"__{_name}__", _operator(_name))
for _name in (*_ARITHMETIC, *_BITWISE):
    setattr(Number, f"__i{_name}__", _operator(_name))  # `+=` makes a new number
    setattr(Number, f"__r{_name}__", _operator(_name, reflected=True))
