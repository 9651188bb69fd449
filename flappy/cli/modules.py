"""Importing a user's own game. Only the command line can ask for that, never a file."""

import importlib.util
import sys
from pathlib import Path

from flappy.errors import BadInput

OPTION = "--game-module"
loaded: list[Path] = []  # so that the commands that we suggest can name them again


def load(file: str | Path) -> None:
    path = Path(file).expanduser()
    if path.suffix != ".py" or not path.is_file():
        raise BadInput(f"{OPTION} {file}: no such .py file")
    if any(path.samefile(other) for other in loaded if other.exists()):
        return
    spec = importlib.util.spec_from_file_location(f"flappy_game_{len(loaded)}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    loaded.append(path)
