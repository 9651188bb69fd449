"""The games. game.py says what a game is, and bird/rules.py is the one to read first."""

from flappy.games.courses import Courses
from flappy.games.game import Game, StepLimit
from flappy.games.goals import Goal
from flappy.games.scenes import Art, Box, Circle, Line, Polygon, Scene, Text
from flappy.games.state import ALIVE, WON, Outcome, State
from flappy.parsing.kinds import import_every_file

__all__ = [
    "ALIVE", "WON", "Art", "Box", "Circle", "Courses", "Game", "Goal", "Line", "Outcome", "Polygon",
    "Scene", "State", "StepLimit", "Text",
]  # fmt: skip


import_every_file(__name__)
