"""Callbacks: everything that a run writes or shows."""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from flappy.analysis.evaluation import Evaluation
from flappy.runs.report import Report
from flappy.training.objectives.objective import Findings


class Result(NamedTuple):
    test: Evaluation | None  # None if no course was finished in time
    findings: Findings


class Callback:
    """A run calls these in this order. Each does nothing unless it is overridden."""

    def on_start(self) -> None:
        pass

    def on_generation(self, report: Report) -> None:
        pass

    def on_stop(self, reason: str) -> None:
        """Training is over, and the test is about to begin."""

    def on_result(self, result: Result) -> None:
        pass

    def on_error(self, error: BaseException) -> None:
        """The run is ending early, by Ctrl-C or an error. No other call follows."""

    def hidden(self) -> AbstractContextManager[None]:
        """Keep out of the terminal while something else has it."""
        return nullcontext()
