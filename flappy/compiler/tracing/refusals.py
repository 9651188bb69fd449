"""Saying which of the user's lines can't be compiled, and what to write in its place."""

from flappy.compiler.scalar.program import MAX_NUMBERS, TooLarge
from flappy.errors import Unsupported
from flappy.plugins.lines import current_line


def refusal(does: str, instead: str, line: str | None = None) -> Unsupported:
    return Unsupported(f"{line or current_line()} {does}; {instead}")


def check_size(numbers: int, line: str | None = None) -> None:
    if numbers > MAX_NUMBERS:
        does = f"makes a tensor of {numbers:,} numbers for each episode"
        raise refusal(does, f"the limit is {MAX_NUMBERS:,}", line)


def too_large(error: TooLarge, line: str) -> Unsupported:
    """`line` is the one that costs most."""
    count = f"{error.count:,}" if error.count else f"over {2 * error.limit:,}"
    does = f"costs the most in a step of {count} {error.unit}, where the limit is {error.limit:,}"
    instead = "work on whole tensors, or end a Python loop by `if not mask.any(): break`"
    return refusal(does, instead, line)
