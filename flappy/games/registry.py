"""The games that `game.kind` can name, and how a user's own get among them."""

import dataclasses
import importlib
import itertools
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from flappy.errors import BadInput
from flappy.games import Game
from flappy.games.bird.game import FlappyBird
from flappy.games.control.acrobot import Acrobot
from flappy.games.control.double_pole import DoublePole
from flappy.games.control.mountain_car import MountainCar
from flappy.games.control.mountain_car_continuous import ContinuousMountainCar
from flappy.games.control.pendulum import Pendulum
from flappy.games.snake.game import Snake
from flappy.games.trex.game import Trex
from flappy.gymnasium.environment import Environment
from flappy.plugins.labels import naming_failures
from flappy.plugins.lines import USER_MODULE
from flappy.system.torch_state import standard_torch

GAMES: dict[str, type[Game]] = {
    "bird": FlappyBird,
    "snake": Snake,
    "trex": Trex,
    "acrobot": Acrobot,
    "pendulum": Pendulum,
    "mountain_car": MountainCar,
    "mountain_car_continuous": ContinuousMountainCar,
    "double_pole": DoublePole,
    "gym": Environment,
}
LOADED: dict[tuple[Path, bytes], dict[str, type[Game]]] = {}  # what each file has registered
IMPORTED: set[str] = set()  # the modules that the user has named

_FILES_RUN = itertools.count()
_FOLDERS: set[str] = set()  # that those files have added to `sys.path`

G = TypeVar("G", bound=type[Game])


def register(kind: str) -> Callable[[G], G]:
    """Make a class decorator that adds a Game under this `game.kind`, in place of any other."""

    def add(game: G) -> G:
        if not issubclass(game, Game):
            raise BadInput(f"{game.__name__} must be a subclass of flappy.Game")
        if missing := sorted(game.__abstractmethods__):
            raise BadInput(f"{game.__name__} must define {', '.join(missing)}")
        fields = {field.name for field in dataclasses.fields(game)}
        declared = vars(game).get("__annotations__", {})
        if any(name not in fields and not hasattr(game, name) for name in declared):
            raise BadInput(f"{game.__name__} has fields, so it needs @dataclass(frozen=True)")
        if hidden := sorted(vars(game).keys() & fields - declared.keys()):
            raise BadInput(f"{game.__name__} sets {hidden[0]}, which belongs in its YAML file")
        GAMES[kind] = game
        return game

    return add


def load_module(file: str | os.PathLike) -> list[str]:
    """Run a user's .py file, unless it has run with this content; or import a module by its name.

    Only the user may ask for that. Returns the kinds that it registers. One that the calling
    program has registered stays as it is.
    """
    if (
        isinstance(file, str)
        and not file.endswith(".py")
        and all(map(str.isidentifier, file.split(".")))
    ):
        return import_module(file)
    path = Path(os.path.abspath(os.path.expanduser(file)))
    if path.suffix != ".py" or not path.is_file():
        raise BadInput(f"--game-module {file}: no such .py file")
    source, before = path.read_bytes(), dict(GAMES)
    if (path, source) not in LOADED:
        with naming_failures(f"the file {path.name}"):
            run_file(path)
        LOADED[path, source] = {k: game for k, game in GAMES.items() if before.get(k) is not game}
    own = {k: game for k, game in before.items() if not game.__module__.startswith("flappy.")}
    GAMES.update(LOADED[path, source] | own)
    return list(LOADED[path, source])


def run_file(path: Path) -> types.ModuleType:
    """Run a user's file, which may import the files beside it, now or later."""
    _import_from(path.parent)
    module = types.ModuleType(f"{USER_MODULE}{next(_FILES_RUN)}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    with standard_torch():  # which undoes its changes to torch's settings
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _import_from(folder: Path) -> None:
    """Look there after the installed packages, but before the folder of any earlier file."""
    for name in (file.stem for file in folder.glob("*.py")):
        origin = getattr(sys.modules.get(name), "__file__", None)
        if origin and os.path.dirname(origin) in _FOLDERS - {str(folder)}:
            del sys.modules[name]  # another game's helper of the same name
    if str(folder) in _FOLDERS or str(folder) not in sys.path:
        _FOLDERS.add(str(folder))
        others = [place for place in sys.path if place in _FOLDERS - {str(folder)}]
        sys.path[:] = [*(p for p in sys.path if p not in _FOLDERS), str(folder), *others]
        importlib.invalidate_caches()


def import_module(name: str) -> list[str]:
    before = dict(GAMES)
    try:
        with standard_torch():
            importlib.import_module(name)
    except (ImportError, TypeError, ValueError) as error:
        raise BadInput(
            f"{name} is no .py file, and can't be imported as a module: {error}"
        ) from None
    IMPORTED.add(name)
    return [kind for kind, game in GAMES.items() if before.get(kind) is not game]


def loaded_modules() -> list[str]:
    """The files and modules that a later command needs too, as the user would type them."""
    # A file with no game of its own is there for the environments that it registers.
    files = {
        p: None for (p, _), games in LOADED.items() if not games or games.items() & GAMES.items()
    }
    names = [os.path.relpath(p) if p.is_relative_to(Path.cwd()) else str(p) for p in files]
    return [*names, *sorted(IMPORTED)]
