"""A pool of threads whose work can be abandoned."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from flappy.system import deadline

T = TypeVar("T")


class Abandoned(threading.Event):
    """Set by hand, or by the deadline of the thread that made it."""

    def __init__(self) -> None:
        super().__init__()
        self._end = deadline.end()

    def is_set(self) -> bool:
        return super().is_set() or time.monotonic() > self._end


class Threads:
    def __init__(self, count: int) -> None:
        self.count, self._process = count, 0

    def each(self, work: Callable[[T, threading.Event], None], parts: Iterable[T]) -> None:
        """Call `work(part, abandoned)` for every part. It should return soon after Ctrl-C.

        The calling thread takes parts too, since waking another takes as long as a small
        part does. If parts fail, the error of the earliest is raised, on any number of threads.
        """

        if self._process != os.getpid():  # threads don't survive a fork
            self._pool, self._process = ThreadPoolExecutor(self.count, "rollout"), os.getpid()
        waiting, abandoned = deque(enumerate(parts)), Abandoned()
        errors: dict[int, Exception] = {}

        def take_parts() -> None:
            with suppress(IndexError):  # none is left
                while not (errors or abandoned.is_set()):
                    number, part = waiting.popleft()
                    try:
                        work(part, abandoned)
                    except Exception as error:
                        errors[number] = error

        try:
            helpers = [
                self._pool.submit(take_parts) for _ in range(min(self.count, len(waiting)) - 1)
            ]
            take_parts()
            for helper in helpers:
                helper.result()
        finally:
            abandoned.set()
        if errors:
            raise errors[min(errors)]
        deadline.check()
