"""A progress bar for `flappy.train`, in a notebook or a terminal."""

import html
import importlib
import sys
import time
from typing import Any, TextIO

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from flappy.render.progress import Status
from flappy.runs.report import Report
from flappy.system.text import harmless, say
from flappy.training.callbacks import Callback
from flappy.training.callbacks import progress_words as words
from flappy.training.loop import Trainer

_UPDATE_EVERY = 0.2  # seconds


def progress_bars(trainer: Trainer) -> list[Callback]:
    """One that suits the place; none if the output goes to a file or a pipe."""

    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return [NotebookBar(trainer)]
    return [TerminalBar(trainer, sys.stderr)] if sys.stderr.isatty() else []


class TerminalBar(Callback):
    def __init__(self, trainer: Trainer, file: TextIO) -> None:
        self._trainer, self._before, self._file = trainer, trainer.totals, file
        self._latest: Report | None = None
        self._status = Status(file, lambda: trainer.activity, self._bar)

    def on_start(self) -> None:
        self._status.start()

    def on_generation(self, report: Report) -> None:
        self._latest = report

    def on_stop(self, reason: str) -> None:
        self._status.stop()
        say(words.ending(self._trainer), self._file)

    def on_error(self, error: BaseException) -> None:
        self._status.stop()

    def _bar(self) -> RenderableType:
        if not (report := self._latest):
            return Group()
        row, done = Table.grid(padding=(0, 2)), ProgressBar(1, words.share_done(report), width=20)
        row.add_row(Text(words.count(report)), done, Text(words.pace(report, self._before)))
        note = [Text(report.note, "dim")] if report.note else []
        return Group(row, Text(words.scores(report)), *note)


class NotebookBar(Callback):
    """Plain HTML, which needs no widgets, and which stays in a saved notebook."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._before, self._next = trainer, trainer.totals, 0.0
        self._latest: Report | None = None
        self._display: Any = None

    def on_start(self) -> None:
        self._show(0, "starting")

    def on_generation(self, report: Report) -> None:
        self._latest = report
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + _UPDATE_EVERY
            text = words.join(words.count(report), words.pace(report, self._before))
            self._show(words.share_done(report), text)

    def on_stop(self, reason: str) -> None:
        self._show(1, words.ending(self._trainer))

    def on_error(self, error: BaseException) -> None:
        done = words.share_done(self._latest) if self._latest else 0
        self._show(done, f"Stopped after generation {self._trainer.totals.generations:,}.")

    def _show(self, done: float, text: str) -> None:
        text = harmless(words.join(text, words.scores(self._latest) if self._latest else ""))
        page = f'<progress value="{done:.3f}"></progress> <tt>{html.escape(text)}</tt>'
        content = {"text/html": page, "text/plain": text}
        if self._display:
            self._display.update(content, raw=True)
        else:
            show = importlib.import_module("IPython.display").display
            self._display = show(content, raw=True, display_id=True)
