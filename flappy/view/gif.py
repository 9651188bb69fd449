"""A game as an animated GIF."""

import itertools
import math
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import GifImagePlugin, Image

from flappy.analysis.playback import Show
from flappy.games.state import State
from flappy.view.canvas import CLEAR, Canvas, fitting_scale
from flappy.view.stage import Stage


class Format(NamedTuple):
    width: int  # at most
    height: int
    frame_seconds: float  # about


LARGE, SMALL = Format(680, 400, 0.05), Format(600, 240, 0.065)
_SHORTEST_FRAME, _FINAL_SECONDS = 0.02, 2.0  # browsers slow down anything shorter


def film(
    show: Show,
    seconds: float,
    speed: float = 1,
    form: Format = LARGE,
    deadline: float = math.inf,
    to_the_end: bool = True,
) -> bytes:
    """The first `seconds`, or what is drawn of them by the `deadline`; then the game's end."""
    step_seconds = float(show.game.step_seconds) / speed
    every = max(round(form.frame_seconds / step_seconds), math.ceil(_SHORTEST_FRAME / step_seconds))
    canvas, stage = Canvas(), Stage(show.game)

    def picture(state: State, remark: str = "") -> np.ndarray:
        scene = stage.scene(state)
        pixels = canvas.draw(scene, fitting_scale(scene, form.width, form.height))
        return canvas.captioned(pixels, stage.caption(state) + remark)

    def frames() -> Iterator[tuple[np.ndarray, float]]:
        count = math.ceil(seconds / (every * step_seconds))
        for state, action in itertools.islice(show.moments(every), count):
            if action is not None:
                yield picture(state), every * step_seconds
            if time.monotonic() > deadline:
                break
        if to_the_end or action is None:
            yield picture(show.end, f" at step {show.end.time:,}"), _FINAL_SECONDS

    return _encode(frames(), canvas.palette)


def _encode(frames: Iterable[tuple[np.ndarray, float]], palette: np.ndarray) -> bytes:
    """Frame by frame, and of each only what changed. Pillow's own `save` would hold them all."""
    parts, shown, clock = [], None, 0.0
    for pixels, seconds in frames:
        changed = np.ones_like(pixels, bool) if shown is None else pixels != shown
        changed[0, 0] |= not changed.any()
        rows, columns = np.flatnonzero(changed.any(1)), np.flatnonzero(changed.any(0))
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        hundredths = round(100 * (clock + seconds)) - round(100 * clock)
        parts += GifImagePlugin.getdata(
            Image.fromarray(pixels[box] * changed[box]),
            (int(columns[0]), int(rows[0])),
            duration=10 * hundredths,
            transparency=CLEAR,
            disposal=1,
        )
        shown, clock = pixels, clock + seconds
    screen = Image.fromarray(pixels)
    screen.putpalette(palette.tobytes())  # complete only now
    header, _ = GifImagePlugin.getheader(screen, info={"loop": 0, "optimize": False})
    return b"".join([*header, *parts, b";"])
