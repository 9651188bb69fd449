"""The worker processes, as the main process sees them.

They are started afresh, since a fork can hang once torch has used its threads. They are not
multiprocessing's, which would run the user's script again in each.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from flappy.errors import BadInput, OwnCodeFailed
from flappy.system import deadline
from flappy.system.machine import kill_with_children
from flappy.workers.heartbeat import HUNG, stuck_line
from flappy.workers.playing import RESULT, Episode

_LOOK_EVERY = 0.1  # seconds, at the deadline and for workers that have died
_QUIET = {"PYGAME_HIDE_SUPPORT_PROMPT": "1", "SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Worker:
    def __init__(self) -> None:
        self.environ, self.owner = dict(os.environ), os.getpid()
        places = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", "flappy.workers.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_QUIET | self.environ | _ONE_THREAD | places,
            start_new_session=True,  # out of Ctrl-C's reach; the next line is that for Windows
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._episode: Episode | None = None  # which it keeps, since one may hold a data set
        self._last_words = b""
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def send(self, episode: Episode, call: tuple, answers: queue.SimpleQueue) -> None:
        """Its answer will be put in `answers`, as (this worker, the result)."""
        message = pickle.dumps((None if episode is self._episode else episode, *call))
        self._episode, self._answers = episode, answers
        with suppress(OSError):  # it has died, as `check` will find
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def _listen(self) -> None:
        with self._process.stdout as pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
            for line in pipe:
                if line.endswith(RESULT):
                    self._answers.put((self, pickle.load(pipe)))
                elif self._last_words or line.startswith(HUNG):
                    self._last_words += line

    def check(self, episode: Episode) -> None:
        """Raise BadInput if it has died, or has ended itself because it hung."""
        if (status := self._process.poll()) is None:
            return
        self._listener.join(timeout=1)
        if self._last_words:
            raise OwnCodeFailed(episode.hangs(stuck_line(self._last_words)))
        how = f"killed by {signal.Signals(-status).name}" if status < 0 else f"status {status}"
        raise OwnCodeFailed(f"a worker process died while playing {episode.name} ({how})")

    def kill(self) -> None:
        kill_with_children(self._process.pid)
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()


_idle: list[Worker] = []
_lock = threading.Lock()


def run(episode: Episode, calls: Iterable[tuple], workers: int = 1) -> list[Any]:
    """For each (function, *arguments), have some worker call `function(episode, *arguments)`.

    Returns the results in order. After an error or Ctrl-C, none of these workers is left.
    """
    free = _take_idle(lambda worker: True, workers)
    mine, busy, results = [*free], dict[Worker, int](), dict[int, Any]()
    answers = queue.SimpleQueue[tuple[Worker, Any]]()

    def collect() -> None:
        while True:
            deadline.check()
            with suppress(queue.Empty):
                worker, result = answers.get(timeout=_LOOK_EVERY)
                break
            for worker in busy:
                worker.check(episode)
        if isinstance(result, BadInput):
            raise result
        results[busy.pop(worker)] = result
        free.append(worker)

    try:
        for number, call in enumerate(calls):
            if not free and len(mine) < workers:
                mine.append(Worker())
                free.append(mine[-1])
            if not free:
                collect()
            busy[worker := free.pop()] = number
            worker.send(episode, call, answers)
        while busy:
            collect()
    except BaseException:
        for worker in mine:
            worker.kill()
        raise
    with _lock:
        _idle.extend(free)
    return [results[number] for number in range(len(results))]


def call(episode: Episode, function: Callable, *arguments: Any) -> Any:
    return run(episode, [(function, *arguments)])[0]


def _take_idle(wanted: Callable[[Worker], bool], most: int = sys.maxsize) -> list[Worker]:
    """The most recently used. In a forked child, those of its parent are not for it to take."""
    with _lock:
        taken = [one for one in _idle if one.owner == os.getpid() and wanted(one)][-most:]
        for worker in taken:
            _idle.remove(worker)
    return taken


def replace_outdated_workers() -> bool:
    """End those that were started with other environment variables. Were there any?"""
    outdated = _take_idle(lambda worker: worker.environ != os.environ)
    for worker in outdated:
        worker.kill()
    return bool(outdated)


@contextmanager
def closing_workers() -> Iterator[None]:
    """End the idle workers after this block. Until then, each serves any game."""
    try:
        yield
    finally:
        for worker in _take_idle(lambda worker: True):
            worker.kill()
