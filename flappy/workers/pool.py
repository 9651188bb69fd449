"""The worker processes, as the main process sees them.

They are started afresh and not forked, since a fork can hang once torch has used its threads.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from flappy.errors import BadInput
from flappy.gymnasium.recipes import Recipe, pack
from flappy.system import deadline

_QUIET = {"PYGAME_HIDE_SUPPORT_PROMPT": "1", "SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Worker:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        self.environ = dict(os.environ)
        places = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "flappy.workers.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,  # it ends when this closes, however we have ended
                stdout=2,  # what an environment prints must not get into --json
                pass_fds=[theirs.fileno()],
                env=_QUIET | self.environ | _ONE_THREAD | places,
                start_new_session=True,  # Ctrl-C is for the main process
            )

    def send(self, recipe: Recipe, call: tuple) -> None:
        message = pack((recipe, *call))
        with suppress(OSError):  # it has died, as `answer` will find
            self.connection.send_bytes(message)

    def answer(self, recipe: Recipe) -> Any:
        try:
            result = self.connection.recv()
        except (EOFError, OSError):
            raise self._death(recipe) from None
        if isinstance(result, BadInput):
            raise result
        return result

    def check_alive(self, recipe: Recipe) -> None:
        if self._process.poll() is not None:
            raise self._death(recipe)

    def kill(self) -> None:
        """End it, and any process that its environment has started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        self.connection.close()

    def _death(self, recipe: Recipe) -> BadInput:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode or 0
        if status == -signal.SIGALRM:
            return BadInput(
                f"{recipe.id} hangs: one call to it took more than game.timeout={recipe.timeout:g} "
                "seconds"
            )
        how = f"killed by {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
        return BadInput(f"a worker process died while playing {recipe.id} ({how})")


_idle: list[Worker] = []
_lock = threading.Lock()
os.register_at_fork(after_in_child=_idle.clear)  # those are the parent's


def run(recipe: Recipe, calls: Iterable[tuple], workers: int = 1) -> list[Any]:
    """Make each call, (a function's name in episodes.py, *its arguments), in some worker.

    Returns their results in order. After an error or Ctrl-C, none of these workers is left.
    """
    with _lock:
        free = [_idle.pop() for _ in range(min(workers, len(_idle)))][::-1]
    mine, results = [*free], dict[int, Any]()
    busy: dict[Connection, tuple[Worker, int]] = {}

    def collect() -> None:
        ready: Any
        deadline.check()
        while not (answered := wait(list(busy), timeout=0.25)):
            deadline.check()
            for worker, _ in busy.values():  # whose own children may hold its connection open
                worker.check_alive(recipe)
        for ready in answered:
            worker, number = busy.pop(ready)
            results[number] = worker.answer(recipe)
            free.append(worker)

    try:
        for number, call in enumerate(calls):
            if not free and len(mine) < workers:
                mine.append(Worker())
                free.append(mine[-1])
            if not free:
                collect()
            worker = free.pop()
            worker.send(recipe, call)
            busy[worker.connection] = worker, number
        while busy:
            collect()
    except BaseException:
        for worker in mine:
            worker.kill()
        raise
    with _lock:
        _idle.extend(free)
    return [results[number] for number in range(len(results))]


def replace_outdated_workers() -> bool:
    """End those that were started with other environment variables. Were there any?"""
    with _lock:
        outdated = [worker for worker in _idle if worker.environ != os.environ]
        for worker in outdated:
            _idle.remove(worker)
            worker.kill()
    return bool(outdated)


@contextmanager
def closing_workers() -> Iterator[None]:
    """End the idle workers after this block. Until then, each serves any environment."""
    try:
        yield
    finally:
        with _lock:
            while _idle:
                _idle.pop().kill()
