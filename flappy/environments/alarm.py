"""Ending a worker whose environment hangs. The system does it, so it works in C code too."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

STARTING_SECONDS = 600  # for imports, which can be slow on a shared disk
_SLACK = 0.1  # seconds; setting the timer at every step would take too long


class Alarm:
    _seconds = _next = 0.0

    @contextmanager
    def watching(self, seconds: float) -> Iterator[None]:
        """Within this block, the process dies if so many seconds pass without `postpone`."""
        before = self._seconds
        self._set(seconds)
        try:
            yield
        finally:
            self._set(before)

    def postpone(self) -> None:
        if self._seconds and time.monotonic() > self._next:
            self._set(self._seconds)

    def _set(self, seconds: float) -> None:
        self._seconds, self._next = seconds, time.monotonic() + _SLACK
        signal.setitimer(signal.ITIMER_REAL, seconds and seconds + _SLACK)


alarm = Alarm()
