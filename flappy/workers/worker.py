"""A worker's main loop: it answers calls until the main process has gone.

Calls and their results are pickles, on what were its stdin and stdout.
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
from flappy.system.machine import kill_with_children
from flappy.workers.heartbeat import STARTING_SECONDS, heartbeat
from flappy.workers.playing import RESULT, Episode


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process
    warnings.simplefilter("ignore")  # each worker would repeat them
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a game prints must not get among the results, or into --json
    calls, heartbeat.pipe = queue.SimpleQueue[bytes](), outgoing
    threading.Thread(target=_listen, args=(incoming, calls), daemon=True).start()
    heartbeat.allow(STARTING_SECONDS)
    episode: Any = None
    while True:
        new, *call = pickle.loads(calls.get())
        result = _answer(episode := new or episode, *call)
        heartbeat.allow(0)
        sys.stdout.flush()
        with suppress(OSError):  # the main process has gone, as `_listen` will find
            outgoing.write(RESULT + pickle.dumps(result))
            outgoing.flush()


def _answer(episode: Episode, function: Callable, *arguments: Any) -> Any:
    heartbeat.allow(episode.timeout)
    try:
        return function(episode, *arguments)
    except BadInput as error:
        return error
    except (Exception, SystemExit) as error:
        return episode.failure(error)


def _listen(incoming: BinaryIO, calls: queue.SimpleQueue) -> None:
    """The pipe closes however the main process ends, even in the middle of an episode."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(incoming))
    kill_with_children(os.getpid())
    os._exit(1)


if __name__ == "__main__":
    serve()
