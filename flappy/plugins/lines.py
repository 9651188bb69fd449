"""Finding the line of a game's code that a message should name."""

import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from flappy.errors import BadInput

USER_MODULE = "flappy.game_module_"  # begins the module name of each user's file that we run
_LIBRARIES = {"flappy", "torch", "numpy", "scipy", *sys.stdlib_module_names} - {"__main__"}
_INSTALLED = (sysconfig.get_path("stdlib"), f"{Path(__file__).parents[1]}{os.sep}", "<frozen")
_NOT_THE_GAME = (
    *("torch.", "numpy.", *(f"{name}." for name in sys.stdlib_module_names)),
    *(f"flappy.{part}." for part in ("plugins", "parsing", "compiler", "engines", "workers")),
    "flappy.system.",
    *(f"flappy.games.{part}." for part in ("state", "courses", "contract")),
)


def is_the_users(module: str | None) -> bool:
    """Whether a module may be a user's own: it is not flappy, nor a library that we use."""

    return not module or module.startswith(USER_MODULE) or module.split(".")[0] not in _LIBRARIES


def is_a_library(file: str) -> bool:
    """Whether a file is Python's own, an installed package's, or ours."""
    return file.startswith(_INSTALLED) or "site-packages" in file


def place(file: str, line: int) -> str:
    """Such as "maze.py:40"."""
    return f"{as_typed(file)}:{line}"


def as_typed(file: str | Path) -> str:
    """From the working directory, if the file is in that."""
    return os.path.relpath(file) if Path(file).is_relative_to(Path.cwd()) else str(file)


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
    code = getattr(getattr(method, "func", method), "__code__", None)  # it may be a partial
    return place(code.co_filename, code.co_firstlineno) if code else repr(method)


@contextmanager
def naming_bad_indices() -> Iterator[None]:
    """Turn torch's complaint at an index or a whole-number divisor into a line that says where."""
    try:
        yield
    except (IndexError, RuntimeError) as error:
        said = str(error).partition("\n")[0]
        if said == "ZeroDivisionError":
            raise BadInput(f"{failed_line(error)} divides a whole number by zero") from error
        if not re.search(r"index.* out of (bounds|range)|Class values", said, re.IGNORECASE):
            raise
        raise BadInput(f"{failed_line(error)} has an index out of range: {said}") from error
