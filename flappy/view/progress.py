"""Progress: a live bar in a terminal, plain lines in a pipe."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from flappy.runs.report import Report, Totals
from flappy.view.text import say

_LINE_EVERY = 2.0  # seconds
_EVERY_CHAMPION_UNTIL = 20  # generations


def _live(console: Console, render: Callable[[], RenderableType]) -> Live:
    return Live(console=console, get_renderable=render, refresh_per_second=8, transient=True)


class TrainingProgress:
    """A listener. `before` is what a resumed run had already done."""

    def __init__(self, before: Totals) -> None:
        self._before, self._next_line = before, 0.0
        self._latest: Report | None = None
        self._printed: Report | None = None
        self._live = _live(Console(), self._render) if sys.stdout.isatty() else None

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, error: type | None, *_: object) -> None:
        if self._live:
            self._live.stop()
        if not error and (latest := self._latest) and latest is not self._printed:
            say(f"{_generation(latest)}  {_scores(latest)}  {latest.note}".rstrip())

    def add(self, report: Report) -> None:
        self._latest = report
        news = report.new_champion and report.generation <= _EVERY_CHAMPION_UNTIL
        if not self._live and (news or time.monotonic() >= self._next_line):
            say(_line(report, self._before))
            self._printed, self._next_line = report, time.monotonic() + _LINE_EVERY

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """While something else has the terminal."""
        if self._live:
            self._live.stop()
        yield
        self._live = self._live and _live(Console(), self._render)
        self.__enter__()

    def _render(self) -> RenderableType:
        return _bar(self._latest, self._before) if self._latest else Text("Playing...")


def _line(report: Report, before: Totals) -> str:
    return "  ".join(
        filter(None, [_generation(report), _scores(report), _pace(report, before), report.note])
    )


def _bar(report: Report, before: Totals) -> RenderableType:
    row = Table.grid(padding=(0, 2))
    bar = ProgressBar(report.snapshot.config.generations, report.generation, width=20)
    row.add_row(Text(_generation(report)), bar, Text(_pace(report, before)))
    return Group(row, Text(_scores(report)), *([Text(report.note, "dim")] if report.note else []))


def _generation(report: Report) -> str:
    return f"generation {report.generation}/{report.snapshot.config.generations}"


def _scores(report: Report) -> str:
    s = report.statistics
    scores = {"best": s.best, "mean": s.mean, "worst": s.worst, "champion": s.champion_score}
    decimals = 1 if s.champion_courses else 4  # with no courses, scores are shares of decisions
    return "  ".join(f"{name} {score:.{decimals}f}" for name, score in scores.items())


def _pace(report: Report, before: Totals) -> str:
    config, totals = report.snapshot.config, report.snapshot.totals
    each = (totals.seconds - before.seconds) / (totals.generations - before.generations)
    left = each * (config.generations - totals.generations)
    if config.max_seconds:
        left = min(left, max(0, config.max_seconds - totals.seconds))
    clock = timedelta(seconds=round(min(left, 1e12)))
    speed = f"{report.steps_per_second / 1e6:.3g}M steps/s  " if report.steps_per_second else ""
    return f"{speed}up to {clock} left"


@contextmanager
def proof_progress(budget: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of states so far. It writes to stderr."""
    states, next_line = 0, time.monotonic() + _LINE_EVERY
    in_terminal = sys.stderr.isatty()

    def line() -> str:
        return f"searched {states:,} states, of a budget of {budget:,}"

    def update(count: int) -> None:
        nonlocal states, next_line
        states = count
        if not in_terminal and time.monotonic() >= next_line:
            say(line(), sys.stderr)
            next_line = time.monotonic() + _LINE_EVERY

    if in_terminal:
        with _live(Console(stderr=True), lambda: Text(line())):
            yield update
    else:
        yield update
