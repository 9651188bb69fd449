"""Watching a game in the terminal."""

import itertools
import math
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.text import Text

from flappy.analysis.playback import Moment
from flappy.games.base import Game, Scene, State

_SHORTEST_FRAME = 1 / 70  # seconds
_FINAL_PAUSE = 1.0


def picture(scene: Scene, columns: int, rows: int) -> Text:
    """The scene in half blocks, two square pixels to a character, as large as fits."""
    scale = min(columns / scene.width, 2 * rows / scene.height)
    scale = math.floor(scale) if scale >= 1 else scale  # cells keep one size
    width, height = max(1, round(scene.width * scale)), max(1, round(scene.height * scale))
    pixels = np.full((height + height % 2, width), "", dtype=object)
    for box in scene.boxes:
        across, down = _span(box.left, box.right, scale), _span(box.top, box.bottom, scale)
        pixels[:height][down, across] = box.colour

    text = Text(no_wrap=True)
    for row in range(0, len(pixels), 2):
        text.append("\n" if row else "")
        for (top, bottom), run in itertools.groupby(zip(pixels[row], pixels[row + 1], strict=True)):
            if top == bottom:
                glyph, style = ("█" if top else " "), top
            elif top:
                glyph, style = "▀", (f"{top} on {bottom}" if bottom else top)
            else:
                glyph, style = "▄", bottom
            text.append(glyph * len(list(run)), style or None)
    return text


def _span(low: float, high: float, scale: float) -> slice:
    """A box keeps its size as it moves, and is never less than a pixel."""
    first = math.floor(low * scale + 0.5)
    size = max(1, math.floor((high - low) * scale + 0.5)) if high > low else 0
    return slice(max(first, 0), max(first + size, 0))


class Screen:
    def __init__(self, live: Live) -> None:
        self._live = live

    def play(self, game: Game, moments: Iterable[Moment], title: str) -> State:
        """Show a game at its own pace, dropping frames if need be. Returns its final state."""
        began, drawn = None, -math.inf
        for index, (state, action) in enumerate(moments):
            began = began or time.monotonic()
            due = began + index * float(game.step_seconds)
            time.sleep(max(0, due - time.monotonic()))
            late = time.monotonic() - due > 4 * _SHORTEST_FRAME
            if action is None or time.monotonic() - drawn >= _SHORTEST_FRAME * (8 if late else 1):
                drawn = time.monotonic()
                self._draw(game, state, title)
        time.sleep(_FINAL_PAUSE)
        return state

    def _draw(self, game: Game, state: State, title: str) -> None:
        columns, rows = self._live.console.size
        field = picture(game.scene(state), max(1, columns - 2), max(1, rows - 3))
        score = int(game.outcome(state).score)
        status = Text(f"score {score}  step {state.time}  {title}  Ctrl-C quits", no_wrap=True)
        frame = Panel(field, expand=False, padding=0, border_style="dim")
        self._live.update(Group(frame, status), refresh=True)


@contextmanager
def screen() -> Iterator[Screen]:
    """The alternate screen. Each frame overwrites the last, since clearing would flicker."""
    on_ctrl_z = signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # it would strand the shell here
    try:
        with Live(console=Console(), screen=True, auto_refresh=False) as live:
            yield Screen(live)
    finally:
        signal.signal(signal.SIGTSTP, on_ctrl_z)
