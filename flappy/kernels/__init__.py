"""numba, set up once: `@kernel` for what Python calls, `@inlined` for what kernels call.

Kernels are serial and release the GIL; the fused engine runs them in a thread pool, because
numba's own `parallel=True` would load a second OpenMP beside torch's. They allocate nothing and
write into arrays that the caller passes, so they need no reference counting.
"""

import functools
import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False}


def inlined(function: F) -> F:
    """Let kernels call `function`. It stays an ordinary Python function too."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


class _Cache(FunctionCache):
    """numba's own, except that a file which is damaged or can't be written only costs time."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:  # unpickling raises many types
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with suppress(Exception):  # it reads the index first
            super().save_overload(*entry)


def kernel(function: F) -> F:
    """Compile `function` at its first call, or load it from the cache."""
    compiled, original = numba.njit(nogil=True, **_OPTIONS)(function), numba.config.CACHE_DIR
    if folder := cache_folder():
        numba.config.CACHE_DIR = str(folder)
        try:
            compiled._cache = _Cache(function)  # as `cache=True` would set it
        finally:
            numba.config.CACHE_DIR = original
    return compiled


@functools.cache
def cache_folder() -> Path | None:
    """A per-user folder named after the kernels' source, or None if it can't be written.

    numba watches only a kernel's own file, and would run stale code after an edit to a callee.
    """
    package = Path(__file__).parents[1]
    source = hashlib.sha256()
    for part in ("kernels", "games", "models", "compiler"):
        for path in sorted((package / part).rglob("*.py")):
            source.update(path.read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(numba.config.CACHE_DIR or home, "flappy", source.hexdigest()[:16])
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None
