"""The games. `game.kind` in a config names one of these."""

from flappy.games.base import Game
from flappy.games.bird.game import FlappyBird
from flappy.games.snake.game import Snake
from flappy.games.trex.game import Trex

GAMES: dict[str, type[Game]] = {"bird": FlappyBird, "snake": Snake, "trex": Trex}
