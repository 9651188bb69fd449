"""The command line: a file for each command, whose `main` takes the parsed arguments."""

import gc
import importlib
import os
import re
import sys
import traceback
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from flappy.cli import arguments
from flappy.errors import BAD_INPUT, CRASHED, DONE, BadInput, Notice
from flappy.system import interrupts
from flappy.system.text import say

_NO_MEMORY = re.compile("(can't allocate|not enough|out of) memory|bad_alloc")  # as torch words it


def main(words: Sequence[str] | None = None) -> NoReturn:
    gc.set_threshold(200_000)  # collecting while torch loads would take a tenth of a short run
    with interrupts.exiting():
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        try:
            status = run(sys.argv[1:] if words is None else words)
        except Exception:  # Python's own status for that would mean that a proof found a death
            traceback.print_exc()
            status = CRASHED
        if status == interrupts.INTERRUPTED:
            os._exit(status)  # all is saved and printed; don't wait for busy threads
    gc.freeze()  # and so would collecting at the exit
    sys.exit(status)


def run(words: Sequence[str]) -> int:
    """Run a command, and return its exit status. Bad input and notices get one line each."""
    try:
        with showing_notices():
            return _dispatch(words) or DONE
    except (KeyboardInterrupt, BrokenPipeError):
        return interrupts.INTERRUPTED
    except BadInput as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and not _NO_MEMORY.search(str(error)):
            raise
        message = "out of memory; lower population_size or episodes"
    say(f"error: {message}", sys.stderr)
    return BAD_INPUT


@contextmanager
def showing_notices() -> Iterator[None]:
    with warnings.catch_warnings(action="always", category=Notice):
        show = warnings.showwarning
        warnings.showwarning = lambda news, kind, *where: (
            say(f"note: {news}", sys.stderr) if kind is Notice else show(news, kind, *where)
        )
        yield


def load_users_code(given: Namespace) -> None:
    """Run the files, and allow the texts, that the command line names."""
    from flappy.games.registry import load_module  # only now, as these import torch
    from flappy.plugins.loading import ALLOWED, load_part

    for file in given.game_module:
        load_module(file)
    for file in given.model_module:
        load_part("model", file)
    ALLOWED.update(given.allow)


def _dispatch(words: Sequence[str]) -> int | None:
    if not words and sys.stdin.isatty() and sys.stdout.isatty():
        return importlib.import_module("flappy.cli.menu").menu()
    try:
        command, given = arguments.parse(words)
    except SystemExit:  # it has printed the help
        return DONE
    from flappy.workers.pool import closing_workers

    load_users_code(given)
    with closing_workers():
        return importlib.import_module(f"flappy.cli.{command}").main(given)
