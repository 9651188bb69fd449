"""Watching a game in the terminal."""

import itertools
import math
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from rich.cells import cell_len
from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.text import Text

from flappy.analysis.playback import Replay
from flappy.games import Scene, State, scenes
from flappy.render.canvas import CLEAR, Canvas, fitting_scale
from flappy.render.layout import FlockLayout

QUIT = "q"
_SHORTEST_FRAME = 1 / 70  # seconds
_FINAL_PAUSE = 1.0
_BOARD_PIXELS = 21


def picture(scene: Scene, columns: int, rows: int) -> Text:
    """The scene in half blocks, two square pixels to a character, as large as fits."""
    canvas, scale = Canvas(), fitting_scale(scene, columns, 2 * rows)
    pixels = canvas.draw(scene, scale, plain=True)
    pixels = np.pad(pixels, ((0, len(pixels) % 2), (0, 0)), constant_values=CLEAR)
    colours = {i: "#" + canvas.palette[i].tobytes().hex() for i in np.unique(pixels).tolist()}
    colours[CLEAR] = ""
    cells = [
        [_half_blocks(colours[top], colours[bottom]) for top, bottom in pairs]
        for pairs in np.stack([pixels[::2], pixels[1::2]], -1).tolist()
    ]
    for words in scene.boxes:
        if isinstance(words, scenes.Text) and not words.ornament:
            # A wide letter takes the next cell too, and an accent none.
            letters = [part for letter in words.text for part in (letter, "")[: cell_len(letter)]]
            y, first = math.floor(words.y * scale), round(words.x * scale - len(letters) / 2)
            for x, letter in enumerate(letters, first):
                if 0 <= y < pixels.shape[0] and 0 <= x < pixels.shape[1]:
                    cells[y // 2][x] = letter, _style(words.colour, colours[pixels[y, x]])

    text = Text(no_wrap=True)
    for number, row in enumerate(cells):
        text.append("\n" if number else "")
        for (glyph, style), run in itertools.groupby(row):
            text.append(glyph * len(list(run)), style or None)
    return text


def _half_blocks(top: str, bottom: str) -> tuple[str, str]:
    """The character and its style. An empty colour is the terminal's own background."""
    if top == bottom:
        return ("█" if top else " "), top
    return ("▀", _style(top, bottom)) if top else ("▄", bottom)


def _style(ink: str, paper: str) -> str:
    return f"{ink} on {paper}" if paper else ink


class Screen:
    def __init__(self, live: Live, keyboard: Any, hint: str) -> None:
        self._live, self._keyboard, self._hint = live, keyboard, hint

    def play(self, replay: Replay, speed: float = 1, seconds: float = math.inf) -> str:
        """Show a game at its pace, dropping frames if need be. Returns any key that ended it."""
        step_seconds = float(replay.game.step_seconds) / speed
        columns, rows = self._room()
        layout = FlockLayout(
            replay.game, *(min(max(1, (n + 1) // _BOARD_PIXELS), 4) for n in (columns, 2 * rows))
        )
        began, drawn, first = 0.0, -math.inf, 0
        for state, action in replay.moments(max(1, int(_SHORTEST_FRAME / step_seconds))):
            if not began:
                began, first = time.monotonic(), state.time
            due = began + (state.time - first) * step_seconds
            key = self._wait_for_a_key(due - time.monotonic())
            if key or time.monotonic() > began + seconds:
                return key
            late = time.monotonic() - due > 4 * _SHORTEST_FRAME
            if action is None or time.monotonic() - drawn >= _SHORTEST_FRAME * (8 if late else 1):
                drawn = time.monotonic()
                self._draw(layout, state, replay.title)
        return self._wait_for_a_key(_FINAL_PAUSE)

    def _wait_for_a_key(self, seconds: float) -> str:
        if self._keyboard and _has_keyboard():
            key = self._keyboard.inkey(max(0, seconds))
            while self._keyboard.inkey(0):  # one that is held down repeats
                pass
            return key.lower()
        time.sleep(max(0, seconds))
        return ""

    def _room(self) -> tuple[int, int]:
        columns, rows = self._live.console.size
        return max(1, columns - 2), max(1, rows - 3)

    def _draw(self, layout: FlockLayout, state: State, title: str) -> None:
        field = picture(layout.scene(state), *self._room())
        status = Text(f"{layout.caption(state)}  step {state.time}  {title}  ", no_wrap=True)
        frame = Panel(field, expand=False, padding=0, border_style="dim")
        self._live.update(Group(frame, status.append(self._hint, "dim")), refresh=True)


def _has_keyboard() -> bool:
    """Whether we may read keys. A POSIX job in the background would be stopped if it did."""
    if not sys.stdin.isatty():
        return False
    try:
        return not hasattr(os, "tcgetpgrp") or os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return False


@contextmanager
def screen(hint: str) -> Iterator[Screen]:
    """The alternate screen. Each frame overwrites the last, since clearing would flicker."""
    with ExitStack() as restore:
        if ctrl_z := getattr(signal, "SIGTSTP", None):  # it would strand the shell on this screen
            restore.callback(signal.signal, ctrl_z, signal.signal(ctrl_z, signal.SIG_IGN))
        keyboard = None
        if _has_keyboard():
            import blessed  # slow to import, and most runs show nothing

            keyboard = blessed.Terminal(force_styling=None)
            restore.enter_context(keyboard.cbreak())
        with Live(console=Console(), screen=True, auto_refresh=False) as live:
            yield Screen(live, keyboard, hint)
