"""Writing down a player's decisions as it plays, for a network to imitate."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from flappy.decisions import Decisions
from flappy.engines.base import Stretch
from flappy.games.base import Game
from flappy.games.state import ALIVE, State

_IDLE_ROWS_TO_A_PRESS = 4
_SECONDS_BEFORE_A_DEATH = 1  # the mistake is somewhere in these


class Transcript:
    """Of the first individual, on each course."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._rows: list[np.ndarray] = []  # course, time, pressed, what was seen

    def add(self, state: State, action: Tensor) -> None:
        """Only moments at which there is a choice count."""
        choosing = self._game.choosing(state)[0]
        if choosing.any():
            time = torch.full_like(state.course[0], state.time)
            row = [state.course[0], time, action[0] == 1, self._game.observe(state)[0].double()]
            self._rows.append(torch.column_stack(row)[choosing].numpy())

    def decisions(self, end: State) -> Decisions:
        game = self._game
        rows = np.concatenate([np.zeros((0, 3 + len(game.observation_names))), *self._rows])
        rows = rows[rows[:, 0].argsort(kind="stable")]
        mistakes = int(_SECONDS_BEFORE_A_DEATH / game.step_seconds)
        last = (end.steps - mistakes * (end.cause > ALIVE))[0].numpy()
        rows = rows[rows[:, 1] < last[rows[:, 0].astype(int)]]
        # Once each, or the common moments would drown those that every game passes only once.
        rows = rows[np.sort(np.unique(rows[:, 2:], axis=0, return_index=True)[1])]
        rows = rows[_thinned(rows[:, 2] > 0)]
        games = np.unique(rows[:, 0], return_inverse=True)[1]
        return Decisions(rows[:, 3:] * game.observation_units, rows[:, 2] > 0, games)


def transcribe(game: Game, trace: Iterable[Stretch]) -> Decisions:
    """From a trace with one step to a stretch."""
    transcript = Transcript(game)
    for stretch in trace:
        transcript.add(stretch.start, stretch.actions[0])
    return transcript.decisions(stretch.end)


def _thinned(pressed: np.ndarray) -> np.ndarray:
    """Every press, and evenly spaced idle rows."""
    share = min(1, _IDLE_ROWS_TO_A_PRESS * max(1, pressed.sum()) / max(1, (~pressed).sum()))
    return pressed | (np.diff((share * (~pressed).cumsum()).astype(int), prepend=0) > 0)
