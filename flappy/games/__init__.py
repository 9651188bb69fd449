"""The games. `game.kind` in a config names one of these."""

from collections.abc import Callable
from typing import TypeVar

from flappy.errors import BadInput
from flappy.games.base import Game
from flappy.games.bird.game import FlappyBird
from flappy.games.snake.game import Snake
from flappy.games.trex.game import Trex

GAMES: dict[str, type[Game]] = {"bird": FlappyBird, "snake": Snake, "trex": Trex}
BUILT_IN = tuple(GAMES)

G = TypeVar("G", bound=type[Game])


def register(kind: str) -> Callable[[G], G]:
    """A class decorator, after which configs and checkpoints may have this `game.kind`."""
    if kind in BUILT_IN:
        raise BadInput(f"{kind} is the kind of a built-in game; choose another")

    def add(game: G) -> G:
        if missing := sorted(game.__abstractmethods__):
            raise BadInput(f"{game.__name__} must define {', '.join(missing)}")
        GAMES[kind] = game
        return game

    return add
