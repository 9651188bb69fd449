"""Where machine code is kept, and telling the user when there is none yet."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LISTENERS: list[Callable[[], None]] = []


@functools.cache
def cache_folder() -> Path | None:
    """A per-user folder named after the compiler's source, or None if it can't be written."""
    source = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source.update(path.read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(home, "flappy", source.hexdigest()[:16])
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def announce_compilation() -> None:
    for listener in _LISTENERS:
        listener()


@contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once, if a kernel is missing from the cache."""
    _LISTENERS.append(once := functools.cache(announce))
    try:
        yield
    finally:
        _LISTENERS.remove(once)
