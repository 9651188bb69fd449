"""Saying which of the user's lines can't be compiled, and what to write in its place."""

from flappy.checks.errors import Unsupported
from flappy.checks.lines import current_line
from flappy.compiler.scalar.program import MAX_OPERATIONS, MAX_TENSOR_OPERATIONS


def refusal(does: str, instead: str, line: str | None = None) -> Unsupported:
    return Unsupported(f"{line or current_line()} {does}; {instead}")


def too_large(line: str) -> Unsupported:
    does = f"takes a step past {MAX_TENSOR_OPERATIONS:,} operations on tensors"
    does += f", or {MAX_OPERATIONS:,} on single numbers"
    return refusal(does, "use smaller tensors or shorter loops", line)
