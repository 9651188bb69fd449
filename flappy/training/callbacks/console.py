"""A run's progress and result, on stdout."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flappy.render import results
from flappy.runs.report import Report
from flappy.system.text import say
from flappy.training.callbacks import Result
from flappy.training.callbacks import progress_words as words
from flappy.training.callbacks.bar import TerminalBar
from flappy.training.loop import Trainer

_TO_GO_ON = {
    "solved": "target_score=null",
    "proved": "until_proved=false target_score=null",
    "generations": "a higher generations",
    "time": "a higher max_seconds",
    "steps": "a higher max_live_steps",
}
_LINE_EVERY = 2.0  # seconds
_EVERY_CHAMPION_UNTIL = 20  # generations


class Console(TerminalBar):
    """A live bar in a terminal, and plain lines in a pipe."""

    def __init__(self, trainer: Trainer, folder: Path | None, ranks: int) -> None:
        super().__init__(trainer, sys.stdout)
        self._folder, self._ranks, self._next_line = folder, ranks, 0.0
        self._printed: Report | None = None

    def on_start(self) -> None:
        config = self._trainer.config
        engine = self._trainer.engine
        played = self._before.generations
        size = "" if config.network.grows else f" with {config.network.size:,} parameters"
        ranks = f", {self._ranks} ranks" if self._ranks > 1 else ""
        say(
            f"{config.game.name}, {config.model.name}{size}, "
            f"{config.algo.name} with a population of {config.population_size:,}, "
            f"{engine.name} engine on {engine.device.type}{ranks}"
        )
        if config.init_from and not played:
            say(f"Starting from the champion of {config.init_from}, with its network.")
        since = f", from generation {played:,}" if played else ""
        say(f"Run folder: {self._folder}{since}")
        self._status.start()

    def on_generation(self, report: Report) -> None:
        self._latest = report
        news = report.new_champion and report.generation <= _EVERY_CHAMPION_UNTIL
        if not self._status.in_terminal and (news or time.monotonic() >= self._next_line):
            parts = words.count(report), words.scores(report), words.pace(report, self._before)
            self._status.say(words.join(*parts, report.note))
            self._printed, self._next_line = report, time.monotonic() + _LINE_EVERY

    def on_stop(self, reason: str) -> None:
        totals, latest, self._latest = self._trainer.totals, self._latest, None
        with self.hidden():
            if latest and latest is not self._printed:
                say(words.join(words.count(latest), words.scores(latest), latest.note))
            say(words.ending(self._trainer))
            if totals == self._before:
                say(f"To train further, resume with {_TO_GO_ON[reason]}.")

    def on_result(self, result: Result) -> None:
        self._status.stop()
        for line in result.findings.lines:
            say(line)
        too_slow = "no course was finished within max_seconds; `flappy evaluate` plays them all"
        say(f"Test: {results.headline(result.test) if result.test else too_slow}")

    @contextmanager
    def hidden(self) -> Iterator[None]:
        self._status.stop()
        yield
        self._status.start()
