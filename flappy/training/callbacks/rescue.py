"""Giving a run that has no folder one, when it is interrupted or the user's own code fails."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import torch

from flappy.engines import PythonGame
from flappy.errors import OwnCodeFailed, notify
from flappy.runs import folder, milestones
from flappy.runs.report import Report, Snapshot
from flappy.system import interrupts
from flappy.training.callbacks import Callback
from flappy.training.callbacks.run_files import RunFiles
from flappy.training.loop import Trainer

_NONE, _NO_FITNESS = torch.zeros(0), np.zeros(0)


class Rescue(Callback):
    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._reports = trainer, list[Report]()
        self._latest: Snapshot | None = None

    def on_generation(self, report: Report) -> None:
        """Keep what the logs need, which is nothing that grows with the population."""
        small = report.snapshot._replace(strategy={}, objective={})
        if not milestones.is_milestone(report.generation):
            small = small._replace(champion=None)
        self._reports.append(replace(report, genomes=_NONE, fitness=_NO_FITNESS, snapshot=small))
        self._latest = report.snapshot

    def on_error(self, error: BaseException) -> None:
        if not (self._latest and isinstance(error, KeyboardInterrupt | OwnCodeFailed)):
            return
        with interrupts.ignored():
            place = folder.new_folder(self._latest.config.label)
            can_play = not isinstance(self._latest.config.game, PythonGame)  # it may fail again
            with closing(RunFiles(self._trainer, place, self._latest, can_play=can_play)) as files:
                files.on_start()
                for report in self._reports[: self._latest.totals.generations]:
                    files.log(report)
                files.on_error(error)
        notify(f"the run so far is saved; flappy.resume({str(place)!r}) goes on with it")
