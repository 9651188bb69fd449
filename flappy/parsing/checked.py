"""Plain data to checked, frozen dataclasses, by pydantic.

A field's annotation is its whole specification. Settings, checkpoints and recordings all come
through here, and nothing in them is imported or interpolated.
"""

import functools
import re
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import (
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    field_validator,
)

from flappy.errors import BadInput
from flappy.parsing.plain import flatten, unknown_key
from flappy.plugins import labels

Share = Annotated[float, Field(ge=0, le=1)]

_RATIO = re.compile(r"-?[0-9]{1,18}/[1-9][0-9]{0,17}")
_adapter: Any = functools.cache(TypeAdapter)
_hints: Any = functools.cache(get_type_hints)


class Checked:
    """The base of every dataclass that `parse` builds."""

    __pydantic_config__ = ConfigDict(
        extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _as_written(cls, value: Any, field: Any) -> Any:
        """Read 0.4 and 13/36 exactly, 6 as a list of one, and `true` never as a number."""
        hint = _hints(cls)[field.field_name]
        kinds, is_list = {hint, *get_args(hint)}, isinstance(value, list | tuple)
        if get_origin(hint) is tuple:
            return [_number(item, kinds) for item in (value if is_list else [value])]
        return _number(value, kinds)


def parse(hint: Any, data: Any, section: str = "") -> Any:
    """Build the type `hint` from `data`, or raise BadInput naming the first key at fault."""
    try:
        return _adapter(hint).validate_python(data)
    except ValidationError as error:
        raise _refusal(error, data, section) from None


def one_of(registry: Mapping[str, Any]) -> Any:
    """An annotation for a name in a registry, to which users may add."""
    return PlainValidator(lambda name: _known(name, registry))


def own_code(kind: str, registry: Mapping[str, Any] | None = None) -> Any:
    """An annotation for the label of a user's own code, or for a name in a registry."""

    def read(value: Any) -> str:
        if registry is None or labels.is_label(value):
            return labels.find(kind, value)
        try:
            return _known(value, registry)
        except ValueError as rule:
            raise ValueError(f"{rule}, or a file DIR/{kind}/NAME.py named as {kind}=NAME") from None

    return PlainValidator(read)


def by_kind(section: str, registry: Mapping[str, type], advice: str = "") -> Any:
    """An annotation for a section whose `kind` key picks its dataclass from a registry."""

    def build(data: Any) -> Any:
        kind = data.get("kind") if isinstance(data, Mapping) else None
        try:
            chosen = registry[_known(kind, registry)]
        except ValueError as rule:
            raise BadInput(f"{section}.kind {rule}, not {reprlib.repr(kind)}{advice}") from None
        return parse(chosen, data, section)

    return PlainValidator(build)


def _known(name: Any, registry: Mapping[str, Any]) -> str:
    if not isinstance(name, str) or name not in registry:
        raise ValueError(f"must be one of {', '.join(registry)}")
    return name


def _number(value: Any, kinds: set) -> Any:
    if not kinds & {int, float, Fraction} or kinds & {str, bool}:
        return value
    if isinstance(value, str) and _RATIO.fullmatch(value):
        return Fraction(value)
    if isinstance(value, str) and Fraction in kinds:  # a number in quotes, as any float may be
        with suppress(ValueError):
            value = float(value)
    finite = type(value) in (int, float) and abs(value) < 1e300  # false for NaN too
    if Fraction in kinds and finite:
        return Fraction(str(value))
    if isinstance(value, bool) or (Fraction in kinds and value is not None):
        ratio = ", or a ratio such as 13/36" if Fraction in kinds else ""
        raise ValueError(f"must be a finite number{ratio}")
    return value


def _refusal(error: ValidationError, data: Any, section: str) -> BadInput:
    fault = min(error.errors(), key=lambda fault: fault["type"] == "missing")  # a typo comes first
    path, prefix = ([section], f"{section}.") if section else ([], "")
    known = [prefix + key for key in flatten(data)] if isinstance(data, Mapping) else []
    for step in fault["loc"]:  # which also names list indices, and the members of a union
        if isinstance(data, Mapping) and (step in data or fault["type"] == "missing"):
            path, data = [*path, str(step)], data.get(step)
    key = ".".join(path) or "it"
    if fault["type"] == "unexpected_keyword_argument":
        return unknown_key(
            key, (other for other in known if not other.startswith(key + ".") and other != key)
        )
    if fault["type"] == "missing":
        return BadInput(f"{key} is missing" if data is None else f"{key} has too few values")
    rule = re.sub(r"^\w+ should", "must", fault["msg"]).removeprefix("Value error, ")
    if not fault["loc"] and isinstance(data, Mapping):  # raised by the class's own checks
        return BadInput(f"{key}: {rule}")
    rule = rule.split(" after validation")[0]
    return BadInput(f"{key} {rule}, not {'null' if data is None else reprlib.repr(data)}")
