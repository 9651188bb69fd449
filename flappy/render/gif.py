"""A game as an animated GIF."""

import itertools
import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import GifImagePlugin, Image

from flappy.analysis.playback import Moment, Replay
from flappy.games import State, wording
from flappy.render.canvas import CLEAR, Canvas, fitting_scale
from flappy.render.layout import FlockLayout


class Format(NamedTuple):
    width: int  # at most
    height: int
    frame_seconds: float  # about


LARGE, SMALL = Format(680, 400, 0.05), Format(600, 240, 0.065)
_SLIDE = Format(800, 560, 0.065)
_SHORTEST_FRAME, _FINAL_SECONDS = 0.02, 2.0  # browsers slow down anything shorter


def film(replay: Replay, seconds: float, speed: float, comment: str) -> bytes:
    """Draw a GIF of the first `seconds`, and then of the game's end."""
    return _film(replay, seconds, speed, LARGE, comment=comment)


def preview(replay: Replay, seconds: float, deadline: float) -> bytes:
    """Draw a small GIF of the first `seconds`, or of what can be drawn by the deadline."""
    return _film(replay, seconds, 1, SMALL, deadline=deadline)


def highlight(replay: Replay, seconds: float) -> bytes:
    """Draw a large GIF of `seconds` in which the player scores, and then of the game's end."""
    return _film(replay, seconds, 1, _SLIDE, scoring=True)


def _film(
    replay: Replay,
    seconds: float,
    speed: float,
    form: Format,
    deadline: float = math.inf,
    scoring: bool = False,
    comment: str = "",
) -> bytes:
    step_seconds = float(replay.game.step_seconds) / speed
    every = max(round(form.frame_seconds / step_seconds), math.ceil(_SHORTEST_FRAME / step_seconds))
    count = math.ceil(seconds / (every * step_seconds))
    canvas, layout = Canvas(), FlockLayout(replay.game)

    def picture(state: State, remark: str = "") -> np.ndarray:
        scene = layout.scene(state)
        scale = fitting_scale(scene, form.width, form.height, cells_from=4 if scoring else 1)
        return canvas.captioned(canvas.draw(scene, scale), layout.caption(state) + remark)

    def frames() -> Iterator[tuple[np.ndarray, float]]:
        moments = replay.moments(every)
        if scoring and not wording.scores_returns(replay.game):
            moments = _up_to_the_first_point(replay, moments, lead=count * 2 // 3)
        for state, action in itertools.islice(moments, count):
            if action is not None:
                yield picture(state), every * step_seconds
            if time.monotonic() > deadline:
                break
        if deadline == math.inf or action is None:
            yield picture(replay.end, f" at step {replay.end.time:,}"), _FINAL_SECONDS

    return _encode(frames(), canvas.palette, comment)


def _up_to_the_first_point(
    replay: Replay, moments: Iterator[Moment], lead: int
) -> Iterator[Moment]:
    """Skip all but `lead` of the moments before the score is first above 0."""
    kept: deque[Moment] = deque(maxlen=lead + 1)
    for moment in moments if replay.game.outcome(replay.end).score > 0 else ():
        kept.append(moment)
        if replay.game.outcome(moment.state).score > 0:
            break
    return itertools.chain(kept, moments)


def _encode(frames: Iterable[tuple[np.ndarray, float]], palette: np.ndarray, comment: str) -> bytes:
    """Encode what changes in each frame. Pillow's own `save` would hold them all in memory."""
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
    header, _ = GifImagePlugin.getheader(
        screen, info={"loop": 0, "optimize": False, "comment": comment}
    )
    return b"".join([*header, *parts, b";"])
