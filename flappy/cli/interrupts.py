"""Ctrl-C and SIGTERM.

By default they end the process on the spot, which is safe in the middle of an import or a
compilation, where an exception may be swallowed. Code with something to save or restore runs in
`raising`, and protects its writes with `deferred`.
"""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

INTERRUPTED = 130
_IMPATIENCE = 2.0  # seconds in which further signals count as the same one


def _exit() -> None:
    os._exit(INTERRUPTED)


_response: Callable[[], None] = _exit


def install() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: _response())


@contextmanager
def responding(response: Callable[[], None]) -> Iterator[None]:
    global _response
    outer, _response = _response, response
    try:
        yield
    finally:
        _response = outer


@contextmanager
def raising() -> Iterator[None]:
    """A signal raises KeyboardInterrupt."""
    quiet_until = 0.0

    def interrupt() -> None:
        nonlocal quiet_until
        if time.monotonic() >= quiet_until:
            quiet_until = time.monotonic() + _IMPATIENCE
            raise KeyboardInterrupt

    with responding(interrupt):
        yield


@contextmanager
def deferred() -> Iterator[None]:
    """A signal waits until the block is done."""
    signals = []
    with responding(lambda: signals.append(True)):
        yield
    if signals:
        _response()


def before_exit(farewell: Callable[[], None]) -> AbstractContextManager[None]:
    """A signal still ends the process, but after this."""

    def respond() -> None:
        with ignored():
            farewell()
        _exit()

    return responding(respond)


def ignored() -> AbstractContextManager[None]:
    return responding(lambda: None)
