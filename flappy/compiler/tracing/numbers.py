"""`state.time` or a loop's counter: it is not known while tracing, but acts as a Python number."""

import operator
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from flappy.compiler.scalar import arithmetic as a
from flappy.compiler.scalar import maths, signs
from flappy.compiler.scalar.program import F64, Value
from flappy.compiler.tracing.refusals import refusal
from flappy.compiler.tracing.trace import Trace, unseen
from flappy.plugins.lines import is_the_users

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift")
_BITWISE = ("and", "or", "xor")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_SAFE = (-(2**62), 2**62)  # an int that is known to be in this range has not wrapped round
_FEW_BRANCHES = 4  # each may double the paths
# The operations that can pass 64 bits, on floats.
_GROWING: dict[str, Callable[[Value, Value], Value]] = {
    "add": a.add,
    "sub": a.sub,
    "mul": a.mul,
    "pow": maths.power,
    "lshift": lambda x, places: a.mul(x, maths.power(a.like(x, 2), places)),
}


class Number(Tensor):
    """A tensor with no axes. With other Python numbers it computes in int64 or float64."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def of(tensor: Tensor) -> "Number":
        object.__dict__["__class__"].__set__(tensor, Number)
        return tensor  # type: ignore[return-value]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` and `match` take it for."""
        if not _called_by_a_user():
            return Number
        return float if self.is_floating_point() else bool if self.dtype == torch.bool else int

    def __hash__(self) -> int:
        raise refusal("looks the time up in a set or a dict", "use a tuple, or a tensor as a table")

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return Number.of(torch.abs(self.to(self.dtype if self.is_floating_point() else torch.long)))

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other


def _operator(name: str, reflected: bool = False) -> Callable[[Number, Any], Any]:
    order = slice(None, None, -1 if reflected else 1)

    def apply(number: Number, other: Any) -> Any:
        if isinstance(other, Tensor) and not isinstance(other, Number):
            return getattr(operator, f"__{name}__")(*[as_operand(number, [other]), other][order])
        if not isinstance(other, Number | int | float):
            return NotImplemented
        return on_numbers(name, _called_by_a_user(), *[number, other][order])

    return apply


def _called_by_a_user() -> bool:
    """Whether the function that asks was called by a user's code."""
    return is_the_users(sys._getframe(2).f_globals.get("__name__"))


@torch.overrides.wrap_torch_function(lambda name, for_a_user, *pair: pair)
def on_numbers(name: str, for_a_user: bool, *pair: Any) -> Any:
    """An operator on two Python numbers, which `as_in_python` stands in for."""
    raise TypeError("`state.time` was kept from an earlier step")


def as_in_python(trace: Trace, name: str, for_a_user: bool, *pair: Any) -> Any:
    """A user's comparison gives a real bool, and an int that passes 64 bits stops the kernel."""
    x, y = map(_plain, pair)
    floats = name == "truediv" or x.is_floating_point() or y.is_floating_point()
    floats = floats or (name == "pow" and bool(y < 0))
    if floats or name not in _BITWISE:
        x, y = (z.to(torch.float64 if floats else torch.int64) for z in (x, y))
    result = getattr(operator, f"__{name}__")(x, y)
    with unseen():
        value = trace.read(result).item()
        may_branch = for_a_user and len(trace.decisions) < _FEW_BRANCHES and not value.free
        if name in _COMPARISONS and may_branch:
            return trace.decide(value)
        if name in _GROWING and not floats and (value.is_constant or not value.within(*_SAFE)):
            size = _GROWING[name](*(a.cast(trace.read(z).item(), F64) for z in (x, y)))
            too_large = a.logical_not(a.less(signs.absolute(size), 2.0**63))
            check = trace.checker("makes a whole number of over 64 bits")
            result = trace.holding(check(value, too_large), result.dtype)
    return Number.of(result)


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
