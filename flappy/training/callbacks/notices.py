"""Telling the user, once, what a strategy has to say, and what to try if a network has stalled."""

from flappy.errors import notify
from flappy.runs.report import Report
from flappy.training.callbacks import Callback

_FEWEST_STALLED = 30  # generations


class Notices(Callback):
    def __init__(self) -> None:
        self._told, self._improved = {""}, 0

    def on_generation(self, report: Report) -> None:
        if report.new_champion or not self._improved:
            self._improved = report.generation
        for notice in (*report.notices, self._advice(report)):
            if notice not in self._told:
                self._told.add(notice)
                notify(f"in generation {report.generation:,}, {notice}")

    def _advice(self, report: Report) -> str:
        """For a champion that has stood for half of the run."""
        if report.generation - self._improved < max(self._improved, _FEWEST_STALLED):
            return ""
        config = report.snapshot.config
        advice = "" if getattr(config.game, "is_a_table", False) else config.network.to_learn_more
        return (
            advice and f"the champion has long stopped improving. If it should do better, {advice}"
        )
