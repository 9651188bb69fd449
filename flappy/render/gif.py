"""A game as an animated GIF."""

import itertools
import math
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import GifImagePlugin, Image

from flappy.analysis.playback import Moment, Replay
from flappy.games import Game, State, wording
from flappy.render.canvas import CLEAR, Canvas, fitting_scale
from flappy.render.layout import FlockLayout


class Format(NamedTuple):
    width: int  # at most
    height: int
    frame_seconds: float  # about


LARGE, SMALL = Format(680, 400, 0.05), Format(600, 240, 0.065)
_SLIDE = Format(800, 560, 0.065)
_THIRD, _FRAME = (340, 380), "#3a4352"  # of each game side by side, and the colour around it
MARK = "a GIF by flappy replay"  # a comment in the file, by which it may be replaced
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


def side_by_side(replays: Sequence[Replay], seconds: float, speed: float, comment: str) -> bytes:
    """Draw a GIF of games on one clock, each under its title. One that has ended stands still."""

    game, canvas = replays[0].game, Canvas()
    every, frame_seconds = _pace(game, speed, _SLIDE)
    layout, streams = FlockLayout(game), [replay.moments(every) for replay in replays]
    moments = [next(stream) for stream in streams]
    scene = layout.scene(moments[0].state)
    wide = scene.width > 2 * scene.height  # then they go one above another
    room = (_SLIDE.width, _SLIDE.height // len(replays)) if wide else _THIRD

    def picture(replay: Replay, moment: Moment) -> np.ndarray:
        pixels = canvas.draw(own := layout.scene(moment.state), fitting_scale(own, *room))
        caption = layout.caption(moment.state) + (", over" if moment.action is None else "")
        pixels = canvas.captioned(canvas.captioned(pixels, caption), replay.title)
        return np.pad(pixels, 2, constant_values=canvas.index(_FRAME))

    def frames() -> Iterator[tuple[np.ndarray, float]]:
        for left in reversed(range(math.ceil(seconds / frame_seconds))):
            last = not left or all(moment.action is None for moment in moments)
            pixels = np.concatenate(list(map(picture, replays, moments)), axis=int(not wide))
            yield pixels, _FINAL_SECONDS if last else frame_seconds
            if last:
                return
            moments[:] = map(next, streams, moments)

    return _encode(frames(), canvas.palette, comment)


def _pace(game: Game, speed: float, form: Format) -> tuple[int, float]:
    """The steps from one frame to the next, and the seconds."""

    step_seconds = float(game.step_seconds) / speed
    every = max(round(form.frame_seconds / step_seconds), math.ceil(_SHORTEST_FRAME / step_seconds))
    return every, every * step_seconds


def _film(
    replay: Replay,
    seconds: float,
    speed: float,
    form: Format,
    deadline: float = math.inf,
    scoring: bool = False,
    comment: str = "",
) -> bytes:
    every, frame_seconds = _pace(replay.game, speed, form)
    count = math.ceil(seconds / frame_seconds)
    canvas, layout = Canvas(), FlockLayout(replay.game)

    def picture(state: State, remark: str = "") -> np.ndarray:
        scene = layout.scene(state)
        scale = fitting_scale(scene, form.width, form.height, cells_from=4 if scoring else 1)
        return canvas.captioned(canvas.draw(scene, scale), layout.caption(state) + remark)

    def frames() -> Iterator[tuple[np.ndarray, float]]:
        moments = replay.moments(every)
        if scoring and wording.score_name(replay.game) == "score":
            moments = _up_to_the_first_point(replay, moments, lead=count * 2 // 3)
        for state, action in itertools.islice(moments, count):
            if action is not None:
                yield picture(state), frame_seconds
            if time.monotonic() > deadline:
                break
        if deadline == math.inf or action is None:
            yield picture(replay.end, f" at step {replay.end.time:,}"), _FINAL_SECONDS

    return _encode(frames(), canvas.palette, comment)


def _up_to_the_first_point(
    replay: Replay, moments: Iterator[Moment], lead: int
) -> Iterator[Moment]:
    """Skip all but `lead` of the moments before the score is first above 0."""
    if replay.game.outcome(replay.end).score <= 0:
        return moments
    kept: deque[Moment] = deque(maxlen=lead + 1)
    for moment in moments:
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
