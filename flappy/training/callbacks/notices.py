"""Telling the user, once, what a strategy has to say."""

from flappy.errors import notify
from flappy.runs.report import Report
from flappy.training.callbacks import Callback


class Notices(Callback):
    def __init__(self) -> None:
        self._told = {""}

    def on_generation(self, report: Report) -> None:
        if report.notice not in self._told:
            self._told.add(report.notice)
            notify(f"in generation {report.generation:,}, {report.notice}")
