"""Whether a built-in game still has the rules that its kernels, pilots and proof were written for.

Those state the rules a second time. Once a user has changed the tensor rules, in a subclass or in
our own files, they would play another game than the user wrote, so they must step aside.
"""

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from flappy.checks.parsing import Checked
from flappy.games import Game
from flappy.kernels.digests import digest

G = TypeVar("G", bound=type[Game])

_ORIGINALS: dict[type, tuple[dict[str, Any], dict[ModuleType, str]]] = {}
_GLOBALS: dict[ModuleType, dict[str, Any]] = {}  # of each file of rules


def original(sources: dict[ModuleType, str]) -> Callable[[G], G]:
    """Make a class decorator that records the members of its base class, which state the rules.

    `sources` gives the `digest` of each file of rules, as it was when the kernels were written.
    """

    def remember(game: G) -> G:
        rules, others = game.__base__, {*dir(Checked), "_abc_impl", "solved_when"}
        names = (name for name in dir(rules) if name not in others and not name.startswith("__"))
        members = {name: inspect.getattr_static(rules, name) for name in names}
        _ORIGINALS[game] = members, sources
        _GLOBALS.update({module: dict(vars(module)) for module in sources})
        return game

    return remember


def changes(game: Game) -> list[str]:
    """The members that have been overridden, and the files that have been edited."""
    classes = type(game).__mro__
    members, sources = next((_ORIGINALS[cls] for cls in classes if cls in _ORIGINALS), ({}, {}))
    current = {name: member for cls in reversed(classes) for name, member in vars(cls).items()}
    overridden = [f"`{name}`" for name, member in members.items() if current[name] is not member]
    edited = [module.__name__ for module, known in sources.items() if _edited(module, known)]
    return sorted(overridden) + edited


def _edited(module: ModuleType, known: str) -> bool:
    rebound = (vars(module).get(name) is not value for name, value in _GLOBALS[module].items())
    return digest(module) != known or any(rebound)


def is_original(game: Game) -> bool:
    return isinstance(game, tuple(_ORIGINALS)) and not changes(game)


def flag_holds(game: Game, flag: str) -> bool:
    """Whether a game sets a flag such as `timeless`. A built-in's lapses if its rules change."""
    owner = next((cls for cls in type(game).__mro__ if flag in vars(cls)), None)
    return bool(getattr(game, flag, False)) and not (owner in _ORIGINALS and changes(game))
