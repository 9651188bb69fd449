"""A time limit on play. The engines look at it as they go, and raise OutOfTime."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_END = ContextVar("deadline", default=math.inf)


class OutOfTime(Exception):
    """The games in play were given up, since the deadline has passed."""


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Give the block so many seconds, which may be infinite."""
    before = _END.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _END.reset(before)


def end() -> float:
    """This thread's deadline, on the clock of `time.monotonic`."""
    return _END.get()


def check() -> None:
    if time.monotonic() > end():
        raise OutOfTime
