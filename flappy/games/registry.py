"""The games that `game.kind` can name, and how a user's own get among them."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from flappy.errors import BadInput
from flappy.games.game import Game
from flappy.plugins import loading
from flappy.plugins.labels import naming_failures

GAMES: dict[str, type[Game]] = {}
LOADED: dict[tuple[Path, bytes], dict[str, type[Game]]] = {}  # what each file has registered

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

    Only the user may ask for that. Returns the kinds that a file registers. One that the calling
    program has registered stays as it is.
    """
    is_a_name = isinstance(file, str) and all(map(str.isidentifier, file.split(".")))
    if is_a_name and not str(file).endswith(".py"):
        loading.import_module(str(file))
        return []
    path = loading.python_file(file)
    source, before = path.read_bytes(), dict(GAMES)
    if (path, source) not in LOADED:
        with naming_failures(f"the file {path.name}"):
            loading.run_file(path)
        LOADED[path, source] = {k: game for k, game in GAMES.items() if before.get(k) is not game}
    own = {k: game for k, game in before.items() if not game.__module__.startswith("flappy.")}
    GAMES.update(LOADED[path, source] | own)
    return list(LOADED[path, source])


def loaded_files() -> list[Path]:
    """Those that a later command needs too. One with no game is there for its environments."""
    needed = (p for (p, _), games in LOADED.items() if not games or games.items() & GAMES.items())
    return list(dict.fromkeys(needed))
