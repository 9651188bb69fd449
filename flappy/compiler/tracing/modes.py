"""torch's two hooks, through which a trace sees the user's code.

A dispatch mode sees each basic operation, such as `aten.add`. A function mode sees the Python
calls, some of which would read a tensor's numbers without any operation.
"""

import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from flappy.compiler.scalar.arithmetic import equal
from flappy.compiler.scalar.program import BOOL
from flappy.compiler.tracing import elementwise, indexing, products, reductions, scans, while_loops
from flappy.compiler.tracing.call import Call
from flappy.compiler.tracing.call_log import CallLog
from flappy.compiler.tracing.numbers import Number, as_in_python, as_operand, on_numbers
from flappy.compiler.tracing.refusals import refusal
from flappy.compiler.tracing.trace import Trace, address, unseen
from flappy.games.state import maybe_any, tensors_in
from flappy.plugins.lines import current_line

HANDLERS = elementwise.HANDLERS | indexing.HANDLERS | reductions.HANDLERS
HANDLERS |= products.HANDLERS | scans.HANDLERS

_FEW_NUMBERS = 8  # Python may ask for an integer that has no more possible values
_NEED_ONLY_A_SHAPE = {"_unsafe_view", "new_empty_strided"}
for _fill in ("empty", "zeros", "ones", "full", "rand", "randn", "randint"):
    _NEED_ONLY_A_SHAPE |= {f"{_fill}_like", f"new_{_fill}"}
_TO_NUMPY = ("hands a tensor to NumPy", "use torch's function of the same name")
_TO_PYTHON = (
    "takes a Python number from a tensor or from `state.time`",
    "keep it as a tensor (`state.steps` is the time as one), and index by a tensor, not a slice",
)
_PRINTS = ("makes text of a tensor or of the time", "remove that when you have finished with it")
_CONVERSIONS = {"__bool__": bool, "__int__": int, "__index__": int, "__float__": float}
_LEAVING_TORCH = {
    "max_pool2d_with_indices": ("asks where a pool's maxima are", "use `unfold` and `argmax`"),
    **dict.fromkeys(("numpy", "__array__", "__dlpack__"), _TO_NUMPY),
    **dict.fromkeys(("tolist", "data_ptr", "untyped_storage", "__reduce_ex__"), _TO_PYTHON),
    **dict.fromkeys(("__repr__", "__format__"), _PRINTS),
}


def traced_call(trace: Trace, find: Callable[[], Callable], *given: Any) -> Any:
    """Trace `find()(*given)`, and log its calls to torch, by which a later change is noticed."""
    function, log = find(), CallLog(find, given)
    trace.program.logs.append(log)
    trace.stand_ins |= while_loops.STAND_INS | {on_numbers: as_in_python}
    with torch.no_grad(), _Operations(trace), _Calls(trace):
        return log.record(function)


def _python_number(trace: Trace, tensor: Tensor) -> int:
    """One of the few numbers that it can be. Other paths will have the others."""
    value = trace.read(tensor).item()
    if value.type == BOOL:
        return trace.decide(value)
    if value.is_float or value.high - value.low >= _FEW_NUMBERS:
        raise refusal(*_TO_PYTHON)
    return next(
        (n for n in range(value.low, value.high) if trace.decide(equal(value, n))), value.high
    )


class _Operations(TorchDispatchMode):
    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self._trace = trace

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch takes a second to import its own compiler

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        trace, kwargs, name = self._trace, kwargs or {}, op.overloadpacket.__name__
        if op.namespace == "prims":  # it would import this, which torch 2.6 can't with hooks off
            with torch._C._EnableTorchFunction():
                importlib.import_module("torch._dynamo")
        with torch._C.DisableTorchFunction():
            if op.is_view or torch.Tag.inplace_view in op.tags:
                result = op(*args, **kwargs)
                if name == "lift_fresh":  # as `torch.tensor` ends
                    trace.made(result)
                # Some, such as `reshape`, are views only where they can be.
                is_a_copy = isinstance(result, Tensor) and address(result) != address(args[0])
                return self._decomposed(op, args, kwargs) if is_a_copy else result
            if op._schema.is_mutable:
                for target in tensors_in([kwargs.get("out", args[0])]):
                    trace.check_writable(target)
            given = () if name in _NEED_ONLY_A_SHAPE else tensors_in([*args, *kwargs.values()])
            if not any(map(trace.is_traced, given)):
                for tensor in tensors_in(result := op(*args, **kwargs)):
                    trace.made(tensor)
                return result
            if name == "_local_scalar_dense":
                return _python_number(trace, args[0])
            trace.program.count_tensor_operation(current_line)
            call = Call(trace, op, args, kwargs)
            if call.name not in HANDLERS:
                return self._decomposed(op, args, kwargs)
            result = HANDLERS[call.name](call)
            if call.target is None:
                return result
            return trace.write(
                call.target.resize_(result.shape), trace.traced(result, call.target.dtype)
            )

    def _decomposed(self, op: Any, args: Any, kwargs: Any) -> Any:
        """torch's own way of writing a rarer operation with simpler ones."""
        from torch._decomp import decomposition_table

        with self:
            result = decomposition_table.get(op, op.decompose)(*args, **kwargs)
        if result is not NotImplemented:
            return result
        name = op.overloadpacket.__name__.removesuffix("_ex").strip("_0123456789")
        raise refusal(f"uses `{name}`, which doesn't compile", "write it with simpler operations")


class _Calls(TorchFunctionMode):
    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if func is maybe_any:
            return True  # the schedule finds out by itself what can be skipped
        if func in self._trace.stand_ins:
            return self._trace.stand_ins[func](self._trace, *args)
        tensors = tensors_in([*args, *kwargs.values()])
        if name in _LEAVING_TORCH or name in _REWRITTEN or name in _CONVERSIONS:
            with unseen():
                traced = any(map(self._trace.is_traced, tensors))
                if traced and name == "__bool__":
                    return self._trace.decide(self._trace.read(args[0], torch.bool).item())
                if traced and name in _CONVERSIONS:
                    return _CONVERSIONS[name](_python_number(self._trace, args[0]))
            if traced and name in _LEAVING_TORCH:
                raise refusal(*_LEAVING_TORCH[name])
            if traced:
                return _REWRITTEN[name](func, *args, **kwargs)
        others = [tensor for tensor in tensors if not isinstance(tensor, Number)]
        if others and len(others) < len(tensors):
            args, kwargs = tree_map_only(Number, lambda n: as_operand(n, others), (args, kwargs))
        return func(*args, **kwargs)


def _stacked(data: Any) -> Tensor:
    if isinstance(data, list | tuple):
        parts = (_stacked(p).squeeze() if isinstance(p, Tensor) else _stacked(p) for p in data)
        return torch.stack(list(parts))
    return as_operand(data, [torch.empty(0)]) if isinstance(data, Number) else torch.as_tensor(data)


def _from_data(make: Any, *args: Any, **options: Any) -> Tensor:
    data = _stacked(args[-1])
    dtype = options.get("dtype") or (args[0] if len(args) > 1 else data).dtype
    return data.to(dtype, copy=not make.__name__.startswith("as"))


def _filled(make: Any, *args: Any, **options: Any) -> Tensor:
    *args, fill = (*args, options.pop("fill_value")) if "fill_value" in options else args  # type: ignore[assignment]
    if not isinstance(fill, Tensor):
        return make(*args, fill, **options)
    return make(*args, _stacked(fill).new_zeros(()).item(), **options).copy_(fill.reshape(()))


def _one_hot(make: Any, tensor: Tensor, num_classes: int = -1) -> Tensor:
    if num_classes < 0:
        raise refusal("lets `one_hot` count the classes", "give it `num_classes`")
    classes = torch.arange(num_classes)
    checked = classes.index_select(0, tensor.flatten()).view_as(tensor)  # for its range
    return (checked[..., None] == classes).long()


def _indexed(access: Any, tensor: Tensor, index: Any, *value: Any) -> Any:
    """torch would turn an index with no axes, such as `state.time % 10`, into a Python number."""
    parts = list(index) if isinstance(index, tuple) else [index]
    for place, part in enumerate(parts):
        if isinstance(part, Tensor) and part.dim() == 0 and part.dtype in (torch.int, torch.long):
            from_end = any(p is Ellipsis for p in parts[:place])
            passed = sum(p is not None for p in (parts[place + 1 :] if from_end else parts[:place]))
            axis = tensor.dim() - 1 - passed if from_end else passed
            one: Any = (*[slice(None)] * axis, part[None])
            piece, parts[place] = tensor[one], 0
            result = _indexed(access, piece, tuple(parts), *value)
            if value:
                tensor[one] = piece
            return result
    value = tuple(as_operand(v, [tensor]) if isinstance(v, Number) else v for v in value)
    return access(tensor, index, *value)


_REWRITTEN: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("tensor", "as_tensor", "asarray", "new_tensor", "scalar_tensor"), _from_data),
    **dict.fromkeys(("full", "full_like", "new_full"), _filled),
    "one_hot": _one_hot,
    "equal": lambda _, x, y: x.shape == y.shape and bool((x == y).all()),
    **dict.fromkeys(("__getitem__", "__setitem__"), _indexed),
}
