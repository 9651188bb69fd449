"""The archive as a picture, for archive.png and TensorBoard."""

import time

from flappy.analysis.archives import Elites
from flappy.runs.report import Report
from flappy.training.callbacks import Callback, Result
from flappy.training.callbacks.run_files import RunFiles
from flappy.training.loop import Trainer

_FIRST_AFTER, _SHARE = 10, 0.03  # seconds; and of the run's time


class HeatMaps(Callback):
    def __init__(self, trainer: Trainer, files: RunFiles) -> None:
        self._trainer, self._files, self._next = trainer, files, time.monotonic() + _FIRST_AFTER

    def on_generation(self, report: Report) -> None:
        if (began := time.monotonic()) >= self._next:
            self._draw()
            self._next = began + (time.monotonic() - began) / _SHARE

    def on_result(self, result: Result) -> None:
        self._draw()

    def _draw(self) -> None:
        if archive := self._trainer.diversity.archive:
            from flappy.render import drawing, figures, heat_map  # matplotlib takes a while

            figure = heat_map.draw(Elites(self._trainer.config, archive))
            self._files.add_heat_map(figures.rendered(figure, "png", drawing.MARK, dpi=100))
