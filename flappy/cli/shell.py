"""Telling the user what to type next, why there is a wait, and what a window needs."""

import importlib.util
import os
import shlex
import shutil
import sys
import sysconfig
from contextlib import AbstractContextManager
from pathlib import Path

from flappy.errors import BadInput
from flappy.gymnasium.recipes import ALLOWED
from flappy.system.text import say


def command(program: str, *arguments: object) -> str:
    """Word a command that works in the user's shell, with or without our environment."""
    if program == "flappy" and "torch" in sys.modules:  # the menu has loaded no game, nor torch
        from flappy.config.own_parts import NAMED_MODELS
        from flappy.games.registry import loaded_modules

        arguments += tuple(word for path in loaded_modules() for word in ("--game-module", path))
        arguments += tuple(w for p in NAMED_MODELS for w in ("--model-module", os.path.relpath(p)))
        arguments += tuple(f"--allow={text}" for text in sorted(ALLOWED))
    script = Path(sysconfig.get_path("scripts"), program)
    found = shutil.which(program)
    if not found or (script.exists() and not script.samefile(found)):
        nearby = script.is_relative_to(Path.cwd())
        program = os.path.join(".", script.relative_to(Path.cwd())) if nearby else str(script)
    return shlex.join([program, *map(str, arguments)])


def announcing_compilation(quiet: bool = False) -> AbstractContextManager[None]:
    from flappy.compiler.cpu.cache import on_first_compile  # the menu must load quickly

    def announce() -> None:
        if not quiet or sys.stderr.isatty():
            message = "Compiling kernels: a few seconds, the first time only."
            say(message, sys.stderr if quiet else sys.stdout)

    return on_first_compile(announce)


def check_windows() -> None:
    """Make sure that a window can open."""
    os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"
    if not importlib.util.find_spec("pygame"):
        raise BadInput(f"a window needs pygame-ce: {command('pip', 'install', 'pygame-ce')}")
    from flappy.render.window import check_display

    check_display()
