"""The LLVM instructions for each operation on numbers, be they vectors or scalars."""

from collections.abc import Callable
from typing import Any

from flappy.compiler.cpu.builder import IN_LANE, Builder
from flappy.compiler.scalar.program import BOOL, F32, F64, I32, I64, LIBRARY_CALLS, Value

_PLAIN = {"and": "and_", "or": "or_", "xor": "xor", "not": "not_", "div": "fdiv"}
_INTRINSICS = {"fma": "fmuladd", "abs": "fabs", "round": "rint", "popcount": "ctpop"}
_INTRINSICS |= {op: op for op in ("sqrt", "floor", "ceil", "trunc")}
_COMPARISONS = {"eq": "==", "lt": "<", "le": "<="}
_SHIFTS = {"shl": "shl", "shr": "ashr", "lshr": "lshr"}
_BITS = {I32: 32, I64: 64, F32: 32, F64: 64}


def instruction(b: Builder, value: Value, *args: Any) -> Any:
    op, type = value.op, value.type
    if op in ("add", "sub", "mul"):
        return getattr(b, f"f{op}" if value.is_float else op)(*args)
    if op in _PLAIN:
        return getattr(b, _PLAIN[op])(*args)
    if op == "fma" and value.args[2].is_constant and b.on_arm and not b.single:
        args = (*args[:2], b.fresh_copy(value.args[2].detail, type))
    if op in _INTRINSICS:
        return b.intrinsic(_INTRINSICS[op], type, *args)
    if op in _COMPARISONS:
        compare = b.fcmp_ordered if value.args[0].is_float else b.icmp_signed
        return b.sext(compare(_COMPARISONS[op], *args), b.vector(BOOL))
    if op in _SHIFTS:
        return getattr(b, _SHIFTS[op])(args[0], b.and_(args[1], b.repeated(_BITS[type] - 1, type)))
    if op in LIBRARY_CALLS:
        return b.lane_by_lane(IN_LANE[F64], lambda *x: b.function_call(op, IN_LANE[F64], *x), *args)
    return _OTHERS[op](b, value, *args)


def _extreme(b: Builder, value: Value, x: Any, y: Any) -> Any:
    """A NaN wins."""
    if not value.is_float:
        return b.intrinsic(f"s{value.op}", value.type, x, y)
    if b.on_arm:  # LLVM 15 can't compile these for x86, where the select is as good
        return b.intrinsic(f"{value.op}imum", value.type, x, y)
    wins = b.fcmp_ordered(">" if value.op == "min" else "<", x, y)
    if not value.args[1].is_finite:
        wins = b.or_(wins, b.fcmp_unordered("uno", y, y))
    return b.select(wins, y, x)


def _quotient(b: Builder, value: Value, x: Any, y: Any) -> Any:
    if not value.args[1].is_constant:  # an idle lane may hold 0 or -1, which x86 would trap
        one, two = (b.repeated(n, value.type) for n in (1, 2))
        y = b.select(b.icmp_unsigned("<", b.add(y, one), two), one, y)
    return b.udiv(x, y) if min(arg.low for arg in value.args) >= 0 else b.sdiv(x, y)


def _convert(b: Builder, value: Value, x: Any) -> Any:
    source, wider = value.args[0], _BITS[value.type] > _BITS[value.args[0].type]
    if source.is_float != value.is_float:
        name = "sitofp" if value.is_float else "fptosi"
    else:
        name = (("trunc", "sext"), ("fptrunc", "fpext"))[value.is_float][wider]
    return getattr(b, name)(x, b.vector(value.type))


_OTHERS: dict[str, Callable[..., Any]] = {
    "select": lambda b, value, mask, yes, no: b.blend(mask, yes, no),
    "bits": lambda b, value, x: b.bitcast(x, b.vector(value.type)),
    "min": _extreme,
    "max": _extreme,
    "quotient": _quotient,
    "convert": _convert,
}
