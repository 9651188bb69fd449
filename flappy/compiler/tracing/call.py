"""One call of a torch operation, as the functions that stand in for it see it."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from flappy.compiler.scalar.arithmetic import cast
from flappy.compiler.scalar.program import BOOL, Value
from flappy.compiler.tracing import bits
from flappy.compiler.tracing.lazy import mapped
from flappy.compiler.tracing.trace import Trace, dtype_name
from flappy.compiler.tracing.traced import Traced


class Call:
    def __init__(self, trace: Trace, operation: Any, args: tuple, kwargs: dict[str, Any]) -> None:
        """An operation that writes into an argument, such as `add_`, is taken as `add`."""
        self.trace, self._args = trace, args
        self._kwargs = {name: value for name, value in kwargs.items() if name != "out"}
        name = operation.overloadpacket.__name__
        self.name = name.replace("__i", "__") if name.endswith("__") else name.removesuffix("_")
        self.target: Tensor | None = args[0] if self.name != name else kwargs.get("out")
        self.operation = operation if self.target is None else getattr(torch.ops.aten, self.name)
        parameters = operation._schema.arguments
        self.arguments = {p.name: p.default_value for p in parameters}
        self.arguments |= dict(zip(self.arguments, args, strict=False)) | kwargs
        self.arguments.setdefault("dim", self.arguments.get("dims"))  # as torch's primitives say
        self.args = [self.arguments[p.name] for p in parameters if not p.kwarg_only]

    def get(self, name: str, default: Any = None) -> Any:
        return default if (value := self.arguments.get(name)) is None else value

    @functools.cached_property
    def real(self) -> Any:
        """What torch returns. Its shape and dtype are right, and its numbers mean nothing."""
        return self.operation(*self._args, **self._kwargs)

    @property
    def dtype(self) -> torch.dtype:
        """Of the result."""
        return (self.real if isinstance(self.real, Tensor) else self.real[0]).dtype

    def traced(self, source: Any) -> Traced:
        """An argument in the result's dtype."""
        return self.trace.traced(source, self.dtype)

    def gives(self, *results: Traced) -> Any:
        """The real result, standing for these numbers."""
        tensors = [self.real] if isinstance(self.real, Tensor) else self.real
        for tensor, numbers in zip(tensors, results, strict=True):
            fits = numbers.size == tensor.numel()
            self.trace.write(tensor, numbers.reshape(tensor.shape) if fits else numbers)
        return self.real

    def maps(
        self, function: Callable[..., Value], *operands: Any, dtype: torch.dtype | None = None
    ) -> Any:
        """The result of a function of each number, which takes them in `dtype` or the result's."""
        given = [self.trace.traced(x, dtype or self.dtype) for x in operands]
        name = dtype_name(self.dtype)
        of_bools = name == BOOL and dtype in (None, torch.bool)
        apply = bits.combined if of_bools and bits.suit(given) else mapped
        return self.gives(apply(lambda *values: cast(function(*values), name), *given))

    def wrapped(self, numbers: Traced) -> Traced:
        """Integers as the result's dtype holds them."""
        if self.dtype.is_floating_point or self.dtype == torch.int64:
            return numbers
        return mapped(functools.partial(cast, dtype=dtype_name(self.dtype)), numbers)


Handler = Callable[[Call], Any]
