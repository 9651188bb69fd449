"""What to show of a state: one player's scene, a flock on one field, or a grid of boards."""

import torch

from flappy.games import ALIVE, Box, Game, Scene, State, wording
from flappy.games.interfaces import Drawable, required
from flappy.system.text import number

_SPACING = 0.05  # between boards, as a share of one


class FlockLayout:
    """Lays out one game from start to end. A dead player's board goes to one who is alive."""

    def __init__(self, game: Game, columns: int = 4, rows: int = 3) -> None:
        self._game, self._columns, self._rows = required(game, Drawable), columns, rows
        self._seated: list[int] = []
        self._score_name = wording.score_name(game)
        self._in_play = "alive" if wording.has_survival(game) else "playing"

    def scene(self, state: State) -> Scene:
        if getattr(self._game, "shares_a_field", False) or len(state.cause) == 1:
            return self._game.scene(state)
        boards = [self._game.scene(state.select(torch.tensor([[p]]))) for p in self._seat(state)]
        width, height, _, background = boards[0]
        across, down, boxes = (1 + _SPACING) * width, (1 + _SPACING) * height, []
        for seat, board in enumerate(boards):
            x, y = seat % self._columns * across, seat // self._columns * down
            boxes.append(Box(x, y, x + width, y + height, background))
            for box in board.boxes:
                moved = (box.left + x, box.top + y, box.right + x, box.bottom + y)
                boxes.append(Box(*moved, *box[4:]))
        columns, rows = min(len(boards), self._columns), -(-len(boards) // self._columns)
        return Scene(
            columns * across - _SPACING * width, rows * down - _SPACING * height, boxes, "#3a4352"
        )

    def caption(self, state: State) -> str:
        score, players = number(self._game.outcome(state).score.max().item()), len(state.cause)
        if players == 1:
            return f"{self._score_name} {score}"
        return f"{self._in_play} {int((state.cause == ALIVE).sum()):,}/{players:,}  best {score}"

    def _seat(self, state: State) -> list[int]:
        playing = (state.steps[:, 0] == state.time).nonzero()[:, 0].tolist()
        self._seated = self._seated or list(
            range(min(len(state.cause), self._columns * self._rows))
        )
        waiting = (player for player in playing if player not in self._seated)
        self._seated = [p if p in playing else next(waiting, p) for p in self._seated]
        return self._seated
