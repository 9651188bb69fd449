"""One call of a torch operation, as the functions that stand in for it see it."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from flappy.compiler.tracing.trace import Trace, Values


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
        self.args = [self.arguments[p.name] for p in parameters if not p.kwarg_only]

    def get(self, name: str, default: Any = None) -> Any:
        return default if (value := self.arguments.get(name)) is None else value

    @functools.cached_property
    def real(self) -> Any:
        """What torch returns. Its shape and dtype are right, and its numbers mean nothing."""
        return self.operation(*self._args, **self._kwargs)

    def read(self, source: Any) -> Values:
        """Its values in the result's dtype."""
        first = self.real if isinstance(self.real, Tensor) else self.real[0]
        return self.trace.read(source, first.dtype)

    def gives(self, *results: Values) -> Any:
        """The real result, standing for these values."""
        tensors = [self.real] if isinstance(self.real, Tensor) else self.real
        for tensor, values in zip(tensors, results, strict=True):
            fits = values.size == tensor.numel()
            self.trace.write(tensor, values.reshape(tensor.shape) if fits else values)
        return self.real


Handler = Callable[[Call], Any]
