"""The champion as a GIF, for best.gif and TensorBoard."""

import time
from contextlib import suppress

from flappy.analysis.playback import Replay, cpu_engine
from flappy.errors import Unsupported, notify
from flappy.games import Courses
from flappy.games.interfaces import Drawable
from flappy.render import gif
from flappy.runs.report import Champion, Report
from flappy.system.deadline import OutOfTime
from flappy.training.callbacks import Callback, Result
from flappy.training.callbacks.run_files import RunFiles
from flappy.training.loop import Trainer

_PREVIEW_SHARE = 0.03  # of the run's time
_WORK_ON_A_PREVIEW = (0.15, 0.6)  # seconds, at least and at most
_WORK_ON_THE_LAST = 5  # seconds at least, under `max_seconds`


class Gifs(Callback):
    """A small preview of a new champion when time allows, and a whole, large GIF at the end."""

    def __init__(self, trainer: Trainer, files: RunFiles) -> None:
        self._trainer, self._files = trainer, files
        self._unseen: Champion | None = None
        self._drawable = isinstance(trainer.config.game, Drawable)
        self._began = time.monotonic()
        self._next = self._began + _WORK_ON_A_PREVIEW[0] / _PREVIEW_SHARE

    def on_generation(self, report: Report) -> None:
        if report.new_champion:
            self._unseen = report.snapshot.champion
        if (began := time.monotonic()) >= self._next:
            self._preview()
            self._next = began + (time.monotonic() - began) / _PREVIEW_SHARE

    def on_result(self, result: Result) -> None:
        """Draw best.gif, on the first test course in which the champion scores."""
        self._unseen, self._trainer.activity = None, "drawing best.gif"
        if result.test:
            course = int((result.test.outcome.score[0] > 0).byte().argmax())
            with self._trainer.overtime(_WORK_ON_THE_LAST), suppress(OutOfTime):
                self._draw(self._trainer.champion, course, deadline=None)

    def on_error(self, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._preview()

    def _preview(self) -> None:
        (least, most), now = _WORK_ON_A_PREVIEW, time.monotonic()
        champion, self._unseen = self._unseen, None
        self._draw(champion, 0, now + min(max(least, _PREVIEW_SHARE * (now - self._began)), most))

    def _draw(self, champion: Champion | None, course: int, deadline: float | None) -> None:
        config = self._trainer.config
        if champion is None or not (config.gif_seconds and self._drawable):
            return
        player = config.players(champion.genome)
        engine = cpu_engine(self._trainer.engine, player)
        replay = Replay(engine, player, Courses.test(1, course), config.max_steps)
        try:
            if deadline:
                self._files.add_gif(gif.preview(replay, config.gif_seconds, deadline))
            else:
                self._files.add_gif(gif.highlight(replay, config.gif_seconds))
        except Unsupported as reason:
            self._drawable = False
            notify(f"the run has no GIF, since {reason}")
