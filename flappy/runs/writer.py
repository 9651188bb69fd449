"""Keeping a run's folder up to date."""

import json
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from flappy import files
from flappy.engines.base import Engine
from flappy.runs import checkpoints
from flappy.runs.checkpoints import CHAMPION, LAST, EventsPosition
from flappy.runs.dashboard import Dashboard
from flappy.runs.folder import CONFIG, GIF, SUMMARY
from flappy.runs.history import History
from flappy.runs.report import Report, Snapshot
from flappy.settings import dump

_SAVE_EVERY = 1.0  # seconds
_SAVING_SHARE = 0.03  # of the run's time; a large checkpoint is saved less often


class RunWriter:
    """The caller holds the folder's lock. `kept` comes from the checkpoint of a resumed run."""

    def __init__(self, folder: Path, snapshot: Snapshot, kept: EventsPosition | None) -> None:
        self.folder, self.snapshot = folder, snapshot
        if kept is None:  # first of all, so that a folder with anything in it can be resumed
            checkpoints.save_last(folder / LAST, snapshot, EventsPosition("", 0))
        generations = snapshot.totals.generations
        self._history = History(folder, generations)
        self._dashboard = Dashboard(folder, snapshot.config, generations, kept)
        self.finished = False
        self._save_seconds = (math.inf, math.inf)
        self._saved = -1  # the generations in last.pt
        self.save()
        text = yaml.safe_dump(dump(snapshot.config), sort_keys=False, allow_unicode=True)
        files.write(folder / CONFIG, text.encode())
        (folder / SUMMARY).unlink(missing_ok=True)  # it would describe an earlier end

    def add(self, report: Report) -> None:
        if report.new_champion:
            checkpoints.save_champion(self.folder / CHAMPION, report.snapshot)
        self._history.add(report)
        self._dashboard.add(report)
        self.snapshot = report.snapshot
        if time.monotonic() >= self._next_save:
            self.save()

    def add_film(self, gif: bytes) -> None:
        files.write(self.folder / GIF, gif)
        self._dashboard.add_film(self.snapshot.totals.generations, gif)

    def save(self) -> None:
        """Write last.pt for the last finished generation."""
        if self._saved == self.snapshot.totals.generations:
            return
        began = time.monotonic()
        # The logs reach the disk first: on resume they may be ahead, but never behind.
        self._history.log.sync()
        self._dashboard.log.sync()
        checkpoints.save_last(self.folder / LAST, self.snapshot, self._dashboard.position)
        self._saved = self.snapshot.totals.generations
        # The quicker of two saves sets the pace, so that one stall doesn't cause a long silence.
        self._save_seconds = (self._save_seconds[-1], time.monotonic() - began)
        self._next_save = began + max(_SAVE_EVERY, min(self._save_seconds) / _SAVING_SHARE)

    def finish(
        self, engine: Engine, stop: str, test: Mapping[str, Any] | None, findings: Mapping[str, Any]
    ) -> None:
        self.save()
        config, totals = self.snapshot.config, self.snapshot.totals
        if test:
            checkpoints.save_champion(self.folder / CHAMPION, self.snapshot)
            self._dashboard.add_results(totals.generations, test, findings)
        summary = {
            "game": config.game.name,
            "model": config.model.kind,
            "algo": config.algo.name,
            "engine": engine.name,
            "device": engine.device.type,
            "parameters": config.network.size,
            "stop": stop,
            **dump(totals),
            "test": test,
            **findings,
        }
        files.write(self.folder / SUMMARY, (json.dumps(summary, indent=2) + "\n").encode())
        self.finished = True

    def close(self) -> None:
        self._history.log.close()
        self._dashboard.log.close()
