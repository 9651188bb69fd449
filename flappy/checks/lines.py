"""Finding the line of a game's code that a message should name."""

import os
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import Any

_NOT_THE_GAME = (
    *("torch.", "numpy.", *(f"{name}." for name in sys.stdlib_module_names)),
    *(f"flappy.{part}." for part in ("checks", "compiler", "games.state", "games.courses")),
)


def place(file: str, line: int) -> str:
    """Such as "maze.py:40"."""
    nearby = Path(file).is_relative_to(Path.cwd())
    return f"{os.path.relpath(file) if nearby else file}:{line}"


def _innermost(frames: Iterable[tuple[FrameType, int]]) -> str:
    for frame, line in frames:
        if not f"{frame.f_globals.get('__name__')}.".startswith(_NOT_THE_GAME):
            return place(frame.f_code.co_filename, line)
    return "the game"


def current_line() -> str:
    return _innermost(traceback.walk_stack(sys._getframe()))


def failed_line(error: BaseException) -> str:
    return _innermost(reversed(list(traceback.walk_tb(error.__traceback__))))


def defined_at(method: Any) -> str:
    code = getattr(method, "__code__", None)
    return place(code.co_filename, code.co_firstlineno) if code else repr(method)
