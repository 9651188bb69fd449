"""A worker's signs of life. The main process ends a worker that is silent for too long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STARTING_SECONDS = 600  # for imports, which can be slow on a shared disk
BEAT_SECONDS = 0.1  # a beat at every step would take too long


class Heartbeat:
    """A beat says how many seconds may pass before the next. In the main process it is idle."""

    send: Callable[[float], None] | None = None
    _allowed = _next = 0.0

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        before, self._allowed, self._next = self._allowed, seconds, 0.0
        self.beat()
        try:
            yield
        finally:
            self._allowed, self._next = before, 0.0
            self.beat()

    def beat(self) -> None:
        if self._allowed and self.send and time.monotonic() > self._next:
            self._next = time.monotonic() + BEAT_SECONDS
            self.send(self._allowed)


heartbeat = Heartbeat()
