"""What to show of a state: one player's scene, a flock on one field, or a grid of boards."""

from typing import Any

import torch

from flappy.games import ALIVE, Box, Game, Scene, State, wording
from flappy.games.interfaces import Drawable, required
from flappy.games.scenes import Shape
from flappy.games.sides import own_outcome, sides
from flappy.render.shapes import moved, scene_of
from flappy.system.text import number

_SPACING = 0.05  # between boards, as a share of one


class Scoreboard:
    def __init__(self, game: Game) -> None:
        self._game: Any = game
        self._score_name = wording.score_name(game)
        self._in_play = "alive" if wording.has_survival(game) else "playing"

    def caption(self, state: State, best: float | None = None) -> str:
        """`best` is the state's highest score, if that is known already."""
        best = own_outcome(self._game, state).score.max().item() if best is None else best
        score, players = number(best), len(state.cause)
        if players == 1:
            side = f"{wording.side_name(self._game, state)}: " if sides(self._game) else ""
            return f"{side}{self._score_name} {score}"
        return f"{self._in_play} {int((state.cause == ALIVE).sum()):,}/{players:,}  best {score}"


class FlockLayout(Scoreboard):
    """Lays out one game from start to end. A dead player's board goes to one who is alive."""

    def __init__(self, game: Game, columns: int = 4, rows: int = 3) -> None:
        super().__init__(required(game, Drawable))
        self._columns, self._rows = columns, rows
        self._seated: list[int] = []

    def scene(self, state: State) -> Scene:
        if getattr(self._game, "shares_a_field", False) or len(state.cause) == 1:
            return scene_of(self._game, state)
        boards = [
            scene_of(self._game, state.select(torch.tensor([[p]]))) for p in self._seat(state)
        ]
        width, height, _, background = boards[0]
        across, down, boxes = (1 + _SPACING) * width, (1 + _SPACING) * height, list[Shape]()
        for seat, board in enumerate(boards):
            x, y = seat % self._columns * across, seat // self._columns * down
            boxes.append(Box(x, y, x + width, y + height, background))
            boxes += [moved(shape, x, y) for shape in board.boxes]
        columns, rows = min(len(boards), self._columns), -(-len(boards) // self._columns)
        return Scene(
            columns * across - _SPACING * width, rows * down - _SPACING * height, boxes, "#3a4352"
        )

    def _seat(self, state: State) -> list[int]:
        playing = (state.steps[:, 0] == state.time).nonzero()[:, 0].tolist()
        self._seated = self._seated or list(
            range(min(len(state.cause), self._columns * self._rows))
        )
        waiting = (player for player in playing if player not in self._seated)
        self._seated = [p if p in playing else next(waiting, p) for p in self._seated]
        return self._seated
