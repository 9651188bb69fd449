"""A run's progress and result, on stdout."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from flappy.models.graph.network import Graph
from flappy.render import results
from flappy.render.progress import Status
from flappy.runs.report import Report
from flappy.system.text import counted, say
from flappy.training.callbacks import Callback, Result
from flappy.training.loop import Trainer

_LINE_EVERY = 2.0  # seconds
_EVERY_CHAMPION_UNTIL = 20  # generations
_MEASURES_SHOWN = 3
_ENDINGS = {
    "solved": "Solved",
    "proved": "Proved immortal",
    "generations": "Reached the generation limit",
    "time": "Reached the time limit",
    "steps": "Reached the limit on live steps",
}


class Console(Callback):
    """A live bar in a terminal, and plain lines in a pipe."""

    def __init__(self, trainer: Trainer, folder: Path | None, ranks: int) -> None:
        self._trainer, self._folder, self._ranks = trainer, folder, ranks
        self._before, self._next_line = trainer.totals, 0.0
        self._latest: Report | None = None
        self._printed: Report | None = None
        self._status = Status(sys.stdout, lambda: trainer.activity, self._bar)

    def on_start(self) -> None:
        config = self._trainer.config
        engine = self._trainer.engine
        played = self._before.generations
        size = f" with {config.network.size:,} parameters" * (not isinstance(config.model, Graph))
        ranks = f", {self._ranks} ranks" * (self._ranks > 1)
        say(
            f"{config.game.name}, {config.model.name}{size}, "
            f"{config.algo.name} with a population of {config.population_size:,}, "
            f"{engine.name} engine on {engine.device.type}{ranks}"
        )
        if config.init_from and not played:
            say(f"Starting from the champion of {config.init_from}, with its network.")
        say(f"Run folder: {self._folder}" + f", from generation {played:,}" * bool(played))
        self._status.start()

    def on_generation(self, report: Report) -> None:
        self._latest = report
        news = report.new_champion and report.generation <= _EVERY_CHAMPION_UNTIL
        if not self._status.in_terminal and (news or time.monotonic() >= self._next_line):
            self._status.say(
                _join(_count(report), _scores(report), self._pace(report), report.note)
            )
            self._printed, self._next_line = report, time.monotonic() + _LINE_EVERY

    def on_stop(self, reason: str) -> None:
        totals, latest, self._latest = self._trainer.totals, self._latest, None
        with self.hidden():
            if latest and latest is not self._printed:
                say(_join(_count(latest), _scores(latest), latest.note))
            played = counted(totals.generations, "generation")
            say(f"{_ENDINGS[reason]} after {played}, {totals.seconds:.1f} s.")
            if totals == self._before:
                lift = {
                    "solved": "target_score=null",
                    "proved": "until_proved=false target_score=null",
                }
                limit = {"time": "max_seconds", "steps": "max_live_steps"}.get(reason, reason)
                say(f"To train further, resume with {lift.get(reason, f'a higher {limit}')}.")

    def on_result(self, result: Result) -> None:
        self._status.stop()
        for line in result.findings.lines:
            say(line)
        say(f"Test: {results.headline(result.test)}")

    def on_error(self, error: BaseException) -> None:
        self._status.stop()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        self._status.stop()
        yield
        self._status.start()

    def _bar(self) -> RenderableType:
        if not (report := self._latest):
            return Group()
        row = Table.grid(padding=(0, 2))
        config, steps = report.snapshot.config, report.snapshot.totals.live_steps
        done = max(report.generation / config.generations, steps / (config.max_live_steps or 1e99))
        bar = ProgressBar(1, done, width=20)
        row.add_row(Text(_count(report)), bar, Text(self._pace(report)))
        return Group(row, Text(_scores(report)), *[Text(report.note, "dim")] * bool(report.note))

    def _pace(self, report: Report) -> str:
        config, totals, before = report.snapshot.config, report.snapshot.totals, self._before
        each = (totals.seconds - before.seconds) / (totals.generations - before.generations)
        left = each * (config.generations - totals.generations)
        if config.max_seconds:
            left = min(left, max(0, config.max_seconds - totals.seconds))
        if config.max_live_steps and (steps := totals.live_steps - before.live_steps):
            rest = max(0, config.max_live_steps - totals.live_steps)
            left = min(left, rest * (totals.seconds - before.seconds) / steps)
        clock = timedelta(seconds=round(min(left, 1e12)))
        speed = f"{report.steps_per_second / 1e6:.3g}M steps/s" if report.steps_per_second else ""
        return _join(speed, f"up to {clock} left")


def _join(*parts: str) -> str:
    return "  ".join(filter(None, parts))


def _count(report: Report) -> str:
    config, steps = report.snapshot.config, report.snapshot.totals.live_steps
    if config.max_live_steps:
        return f"generation {report.generation}, step {steps:,}/{config.max_live_steps:,}"
    return f"generation {report.generation}/{config.generations}"


def _scores(report: Report) -> str:
    s = report.statistics
    scores = {"best": s.best, "mean": s.mean, "worst": s.worst, "champion": s.champion_score}
    decimals = 1 if s.champion_courses else 4  # with no courses, scores are shares of decisions
    shown = [f"{name} {score:.{decimals}f}" for name, score in scores.items()]
    measures = list(report.measures.items())[:_MEASURES_SHOWN]
    return _join(*shown, *(f"{name} {value:.3g}" for name, value in measures))
