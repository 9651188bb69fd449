"""The games. `game.kind` in a config names one of these."""

from flappy.games.base import Game
from flappy.games.bird.game import FlappyBird

GAMES: dict[str, type[Game]] = {"bird": FlappyBird}
