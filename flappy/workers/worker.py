"""A worker's main loop: it answers calls until the main process has gone.

Messages are pickles, on what were its stdin and stdout. It sends numbers, which are heartbeats,
and for each call a tuple that holds the result.
"""

import os
import pickle
import queue
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from flappy.errors import BadInput
from flappy.plugins.lines import failed_line
from flappy.system.machine import kill_with_children
from flappy.workers.heartbeat import heartbeat
from flappy.workers.playing import Episode


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process
    warnings.simplefilter("ignore")  # each worker would repeat them
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a game prints must not get among the messages, or into --json

    def send(message: object) -> None:
        with suppress(OSError):  # the main process has gone, as `_listen` will find
            outgoing.write(pickle.dumps(message))
            outgoing.flush()

    calls, heartbeat.send = queue.SimpleQueue[bytes](), send
    threading.Thread(target=_listen, args=(incoming, calls), daemon=True).start()
    while True:
        result = _answer(*pickle.loads(calls.get()))
        sys.stdout.flush()
        send((result,))


def _answer(episode: Episode, function: Callable, *arguments: Any) -> Any:
    try:
        with heartbeat.allowing(episode.timeout):
            return function(episode, *arguments)
    except BadInput as error:
        return error
    except Exception as error:
        what, said = type(error).__name__, " ".join(str(error).split())[:500]
        return BadInput(f"{episode.name} raised {what} at {failed_line(error)}: {said}")


def _listen(incoming: BinaryIO, calls: queue.SimpleQueue) -> None:
    """The pipe closes however the main process ends, even in the middle of an episode."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(incoming))
    kill_with_children(os.getpid())
    os._exit(1)


if __name__ == "__main__":
    serve()
