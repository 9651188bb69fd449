"""A whole program, with the bodies of its loops."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from flappy.compiler.scalar.loops import Loop
from flappy.compiler.scalar.program import I32, I64, Value


def everything_in(results: Sequence[Value], products: bool = True) -> list[Value]:
    """As `needed_by`, and what is inside the loops too. That of `products` can be left out."""
    found, waiting = set(), list(results)
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            if value.op != "loop":
                waiting += value.args
            elif (loop := value.detail).product and not products:
                waiting.append(loop.product.inputs)
            else:
                waiting += [*value.args, *loop.firsts, *loop.variables, *loop.results]
    return sorted(found, key=lambda value: value.number)


def listing(results: Sequence[Value]) -> str:
    """The program that computes these values, as text. It says all that the machine code needs."""
    values = everything_in(results)
    names = {value: f"v{number}" for number, value in enumerate(values)}

    def text(part: Any) -> str:
        if isinstance(part, Loop):
            return text(tuple(getattr(part, field.name) for field in dataclasses.fields(part)))
        if isinstance(part, tuple):
            return f"({', '.join(map(text, part))})"
        return names[part] if isinstance(part, Value) else str(part)

    def line(value: Value) -> str:
        type = f"{value.type}[{value.size}]" if value.size else value.type
        parts = [f"{names[value]}: {type} = {value.op}{text(value.args)}"]
        if value.detail is not None:
            parts.append(text(value.detail))
        if value.type in (I32, I64) and not value.is_constant:
            parts.append(f" # {value.low} to {value.high}")
        return " ".join(parts)

    return "\n".join([*map(line, values), f"return {text(tuple(results))}"])
