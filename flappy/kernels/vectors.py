"""A vector of WIDTH float32 lanes for kernels, which LLVM maps onto the CPU's SIMD registers.

LLVM vectorises only innermost loops by itself. With the vector as a value, a network's loops over
layers and units can go inside, so one compiled kernel serves every shape. Each lane's arithmetic
is the same wherever it sits, which keeps results independent of batching.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16

Vector = Any  # exists only inside kernels

_LLVM_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)


def aligned_zeros(*shape: int) -> np.ndarray:
    """float32 zeros that start on a cache line, which numpy doesn't promise."""
    room = np.zeros((count := math.prod(shape)) + WIDTH, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:count].reshape(shape)


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("flappy_vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    first = builder.bitcast(array.data, _LLVM_VECTOR.as_pointer())
    return builder.gep(first, [args[1]], inbounds=True, source_etype=_LLVM_VECTOR)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Vector number `index` of a contiguous float32 array, whatever its shape. Unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4, typ=_LLVM_VECTOR)

    return _VECTOR(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, vector), emit


def _as_vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments, with each scalar repeated in every lane."""
    vectors = []
    for numba_type, value in zip(signature.args, args, strict=True):
        if numba_type != _VECTOR:
            scalar = context.cast(builder, value, numba_type, types.float32)
            first = builder.insert_element(_LLVM_VECTOR(None), scalar, _INDEX(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))
        vectors.append(value)
    return vectors


def _llvm_function(name: str) -> Callable[..., Any]:
    def call(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, vectors)

    return call


def _emitter(instruction: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, *call: instruction(
        builder, *_as_vectors(context, builder, *call)
    )


def _binary(instruction: Callable[..., Any], python_operator: Any = None) -> Any:
    function = intrinsic(lambda _, a, b: (_VECTOR(a, b), _emitter(instruction)))
    if python_operator:
        overload(python_operator)(
            lambda a, b: (lambda a, b: function(a, b)) if _VECTOR in (a, b) else None
        )
    return function


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, in one instruction where the CPU has one."""
    return _VECTOR(a, b, c), _emitter(_llvm_function("fmuladd"))


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The highest of its lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = (
            ir.FunctionType(ir.FloatType(), [_LLVM_VECTOR]),
            f"llvm.vector.reduce.fmax.v{WIDTH}f32",
        )
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return types.float32(vector), emit


# These drop a NaN. LLVM's "minimum" and "maximum" keep it, but LLVM 15 can't compile them for x86.
minimum, maximum = _binary(_llvm_function("minnum")), _binary(_llvm_function("maxnum"))
_binary(ir.IRBuilder.fadd, operator.add)
_binary(ir.IRBuilder.fsub, operator.sub)
_binary(ir.IRBuilder.fmul, operator.mul)
_binary(ir.IRBuilder.fdiv, operator.truediv)
