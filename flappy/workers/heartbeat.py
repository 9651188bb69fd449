"""A worker's signs of life. One that gives none for too long ends itself.

The timer is faulthandler's. It works on every system, even while the worker is stuck in C code and
the main process has gone.
"""

import faulthandler
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from flappy.plugins.lines import is_a_library, place

STARTING_SECONDS = 600  # for imports, which can be slow on a shared disk
HUNG = b"Timeout ("  # how faulthandler's last words begin
_BEAT_SECONDS = 0.1  # setting the timer at every step would take too long


class Heartbeat:
    pipe: BinaryIO | None = None  # for those last words; None in the main process
    _allowed = _next = 0.0

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        """Within this block, so many seconds may pass between two beats."""
        before = self._allowed
        self.allow(seconds)
        try:
            yield
        finally:
            self.allow(before)

    def allow(self, seconds: float) -> None:
        """Start the timer again. 0 stops it."""
        self._allowed, self._next = seconds, time.monotonic() + _BEAT_SECONDS
        if self.pipe and seconds:
            faulthandler.dump_traceback_later(seconds + _BEAT_SECONDS, exit=True, file=self.pipe)
        elif self.pipe:
            faulthandler.cancel_dump_traceback_later()

    def beat(self) -> None:
        if time.monotonic() > self._next:
            self.allow(self._allowed)


heartbeat = Heartbeat()


def stuck_line(last_words: bytes) -> str:
    """The innermost line of the user's own, or else of any library's, in faulthandler's report."""
    main_thread = last_words.decode("raw_unicode_escape", "replace").rpartition(
        "most recent call first"
    )[2]
    lines = re.findall(r'File "(.*)", line (\d+)', main_thread)
    own = [line for line in lines if not is_a_library(line[0])]
    return place(*(own or lines)[0]) if lines else "an unknown line"
