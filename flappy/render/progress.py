"""A sign of life during long work."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from flappy.system.text import say

_LONGEST_SILENCE = 4.0  # seconds


class Status:
    """Shows `activity()`: in a terminal under `above()`, and in a pipe after a long silence."""

    def __init__(
        self, file: TextIO, activity: Callable[[], str], above: Callable[[], RenderableType] = Group
    ) -> None:
        self._file, self._activity, self._above = file, activity, above
        self.in_terminal = file.isatty()
        self._began = self._spoke = time.monotonic()
        self.stop: Callable[[], None] = lambda: None

    def start(self) -> None:
        if self.in_terminal:
            console = Console(file=self._file)
            live = Live(console=console, get_renderable=self._render, transient=True)
            live.start()
            self.stop = live.stop
        else:
            stopped = threading.Event()
            threading.Thread(target=self._break_silences, args=[stopped], daemon=True).start()
            self.stop = stopped.set

    def say(self, line: str) -> None:
        self._spoke = time.monotonic()
        say(line, self._file)

    def _line(self) -> str:
        return f"{self._activity()} ({time.monotonic() - self._began:.0f} s)"

    def _render(self) -> RenderableType:
        return Group(self._above(), Text(self._line(), "dim"))

    def _break_silences(self, stopped: threading.Event) -> None:
        with suppress(BrokenPipeError):
            while not stopped.wait(self._spoke + _LONGEST_SILENCE - time.monotonic()):
                if time.monotonic() >= self._spoke + _LONGEST_SILENCE:
                    self.say(self._line())


@contextmanager
def showing_progress() -> Iterator[Callable[[str], None]]:
    """Yields a function to call with the present activity. It writes to stderr."""
    activity = "starting"

    def begin(new_activity: str) -> None:
        nonlocal activity
        activity = new_activity

    status = Status(sys.stderr, lambda: activity)
    status.start()
    try:
        yield begin
    finally:
        status.stop()
