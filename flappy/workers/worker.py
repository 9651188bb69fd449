"""A worker's main loop: it answers calls until the main process has gone."""

import os
import pickle
import signal
import sys
import threading
import warnings
from multiprocessing.connection import Connection
from typing import Any

from flappy.environments.alarm import alarm
from flappy.errors import BadInput
from flappy.gymnasium import episodes
from flappy.plugins.lines import failed_line


def serve(connection: Connection) -> None:
    while True:
        recipe, name, *arguments = pickle.loads(connection.recv_bytes())
        result: Any
        try:
            with alarm.watching(recipe.timeout):
                result = getattr(episodes, name)(recipe, *arguments)
        except BadInput as error:
            result = error
        except Exception as error:
            said = " ".join(str(error).split())[:500]
            result = BadInput(
                f"{recipe.id} raised {type(error).__name__} at {failed_line(error)}: {said}"
            )
        sys.stdout.flush()
        connection.send(result)


def end_with_the_main_process() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # each worker would repeat them
    threading.Thread(target=end_with_the_main_process, daemon=True).start()
    try:
        serve(Connection(int(sys.argv[1])))
    except (EOFError, OSError):
        os.killpg(0, signal.SIGKILL)
