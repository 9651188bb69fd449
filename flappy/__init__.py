"""Batched neuroevolution in PyTorch: a whole population plays at once.

docs/python.md describes these names. Each is imported at its first use, so that the command line
can answer --help without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flappy.api.arena import Arena
    from flappy.api.champions import evaluate, export, load_champion, network
    from flappy.api.looking import archive, compare, curves, draw, history, replay, report
    from flappy.api.training import configure, resume, train
    from flappy.engines.function_game import Function
    from flappy.errors import BadInput
    from flappy.games import ALIVE, WON, Courses, Game, Goal, Outcome, State
    from flappy.games.check import check_game
    from flappy.games.registry import register
    from flappy.games.scenes import Art, Box, Circle, Line, Polygon, Scene, Text

__all__ = [
    "ALIVE", "WON", "Arena", "Art", "BadInput", "Box", "Circle", "Courses", "Function", "Game",
    "Goal", "Line", "Outcome", "Polygon", "Scene", "State", "Text", "archive", "check_game",
    "compare", "configure", "curves", "draw", "evaluate", "export", "history", "load_champion",
    "network", "register", "replay", "report", "resume", "train",
]  # fmt: skip
_PLACES = (
    *("errors", "games", "games.check", "games.registry"),
    *("api.champions", "api.training", "api.arena", "api.looking"),
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        for place in _PLACES:
            if hasattr(module := importlib.import_module(f"flappy.{place}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'flappy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
