"""Plain data: the dicts, lists, numbers and text that YAML files and checkpoints hold."""

import copy
import dataclasses
import difflib
import json
import numbers
import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from flappy.errors import BadInput


def dump(value: Any) -> Any:
    """A dataclass as plain data, which `parse` reads back. Any number becomes Python's own."""
    if dataclasses.is_dataclass(value):
        fields = (field for field in dataclasses.fields(value) if "unstored" not in field.metadata)
        return {field.name: dump(getattr(value, field.name)) for field in fields}
    if isinstance(value, tuple | list | range):
        return [dump(item) for item in value]
    if isinstance(value, str):
        return str.__str__(value)  # of no subclass, which a checkpoint could not load
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, numbers.Rational):
        return float(str(value))  # a float32's 0.4 is 0.4, and not 0.4000000059
    if hasattr(value, "tolist"):  # from NumPy or torch
        return dump(list(value)) if value.ndim else value.tolist()
    if isinstance(value, Fraction):
        if value.denominator == 1:
            return int(value)
        return float(value) if Fraction(str(float(value))) == value else str(value)
    return value


def flatten(data: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"game": {"gap": 6}} as {"game.gap": 6}."""
    flat = {}
    for key, value in data.items():
        nested = isinstance(value, Mapping)
        flat.update(flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value})
    return flat


def changed(data: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """A copy with new values at dotted keys. Unlike Hydra, it leaves ${...} in a text alone."""
    data, known = copy.deepcopy(data), flatten(data)
    has_kwargs = "kwargs" in data.get("game", ())  # which may have any keys
    for key, value in flatten(values).items():
        if key not in known and not (has_kwargs and key.startswith("game.kwargs.")):
            raise unknown_key(key, known)
        *sections, leaf = key.split(".")
        target = data
        for section in sections:
            target = target.setdefault(section, {})
        target[leaf] = value
    return data


def unknown_key(key: str, known: Iterable[str]) -> BadInput:
    known = list(known)
    close = difflib.get_close_matches(key[:100], known, n=1, cutoff=0.7)
    if key in ("game.id", "game.kwargs"):
        close = ["game=gym"]
    elif key.startswith("game.") and "game.id" in known and not (close and len(key) > 8):
        close = [key[:100].replace("game.", "game.kwargs.", 1)]
    return BadInput(f"unknown key {key[:100]}" + (f"; did you mean {close[0]}?" if close else ""))


def as_written(value: Any) -> str:
    """A plain value, as it is typed after `key=`."""
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
