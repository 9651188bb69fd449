"""Printing text that may hold users' names and paths."""

import math
import os
import re
import shlex
import subprocess
import sys
from typing import TextIO

# Control characters, line breaks, direction overrides, and bytes that weren't valid text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def say(line: str = "", file: TextIO | None = None) -> None:
    """Print one line as it is: no markup, no wrapping, and nothing that a terminal would obey."""
    print(harmless(line), file=file or sys.stdout, flush=True)


def harmless(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:z,.{max(2, decimals_for(value) + 1)}f}".rstrip("0").rstrip(".")


def decimals_for(value: float) -> int:
    """How many show two of its digits, so that a small score doesn't look like 0."""
    return 1 - math.floor(math.log10(abs(value))) if 1e-12 < abs(value) < 0.1 else 0


def percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return number(int(share * 10_000 + 1e-9) / 100) + "%"


def for_the_shell(words: list[str]) -> str:
    """The words, quoted as this system's shell needs them."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
