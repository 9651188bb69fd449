"""Telling the user what to type next, why there is a wait, and what a window needs."""

import importlib.util
import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from flappy.errors import BadInput
from flappy.plugins.lines import as_typed
from flappy.system.text import for_the_shell, say


def command(program: str, *arguments: object) -> str:
    """Word a command that works in the user's shell, with or without our environment."""
    words = list(map(str, arguments))
    if program == "flappy" and "torch" in sys.modules:  # the menu has loaded no game, nor torch
        words += _trusted_so_far()
    script = Path(sysconfig.get_path("scripts"), program)
    found = shutil.which(program)
    if not found or (script.exists() and not script.samefile(found)):
        program = os.path.join(".", as_typed(script))
    return for_the_shell([program, *words])


def _trusted_so_far() -> Iterator[str]:
    """The options that let a later command open what this one has."""
    from flappy.games.registry import loaded_files
    from flappy.plugins import loading

    for module in [*map(as_typed, loaded_files()), *sorted(loading.IMPORTED)]:
        yield from ("--game-module", module)
    for file in loading.MODEL_FILES:
        yield from ("--model-module", as_typed(file))
    yield from (f"--allow={text}" for text in sorted(loading.ALLOWED))


def announcing_compilation(quiet: bool = False) -> AbstractContextManager[None]:
    from flappy.compiler.cpu.cache import on_first_compile  # the menu must load quickly

    def announce() -> None:
        if not quiet or sys.stderr.isatty():
            message = "Compiling kernels: a few seconds, the first time only."
            say(message, sys.stderr if quiet else sys.stdout)

    return on_first_compile(announce)


def check_a_window_can_open() -> None:
    os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"
    if not importlib.util.find_spec("pygame"):
        raise BadInput(f"a window needs pygame-ce: {command('pip', 'install', 'pygame-ce')}")
    from flappy.render.window import check_display

    check_display()
