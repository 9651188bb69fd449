"""Keeping a run's folder up to date."""

import json
import math
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import torch

from flappy.errors import BadInput
from flappy.games import wording
from flappy.parsing.plain import dump
from flappy.runs import checkpoints, folder, history, milestones
from flappy.runs.behaviour import Behaviour, Probe
from flappy.runs.checkpoints import EventsPosition
from flappy.runs.dashboard import Dashboard
from flappy.runs.listing import CHAMPION, LAST
from flappy.runs.report import Champion, Report, Snapshot
from flappy.system import files, interrupts
from flappy.training.callbacks import Callback, Result
from flappy.training.loop import Trainer

_SAVE_EVERY = 1.0  # seconds
_SAVING_SHARE = 0.03  # of the run's time; a large checkpoint is saved less often


class RunFiles(Callback):
    """Writes all of a run's files. `kept` is how much of its event file a resumed run keeps."""

    def __init__(
        self,
        trainer: Trainer,
        place: Path,
        start: Snapshot,
        kept: EventsPosition | None = None,
        can_play: bool = True,
    ) -> None:
        self._trainer, self._folder, self._kept = trainer, place, kept
        self._snapshot, self._probe = start, Probe(trainer.config, blind=not can_play)
        self._behaviour = self._probe.behaviour(start.champion)
        self._logs, self._unfinished = ExitStack(), False
        self._save_seconds = (math.inf, math.inf)
        self._saved = -1  # the generations in last.pt

    @interrupts.deferred()
    def on_start(self) -> None:
        place, snapshot = self._folder, self._snapshot
        generations, config = snapshot.totals.generations, snapshot.config
        if self._kept is None:  # first of all, so that a folder with anything in it can be resumed
            checkpoints.save_last(place / LAST, snapshot, EventsPosition("", 0), self._behaviour)
        self._history = history.History(place, generations, wording.has_survival(config.game))
        self._logs.enter_context(closing(self._history))
        self._dashboard = Dashboard(place, config, generations, self._kept)
        self._logs.enter_context(closing(self._dashboard.log))
        self._save()
        if snapshot.champion:
            checkpoints.save_champion(place / CHAMPION, snapshot, self._behaviour)
        folder.write_config(place, config)
        milestones.forget_after(place, generations)
        (place / folder.SUMMARY).unlink(missing_ok=True)  # it would describe an earlier end
        self._unfinished = True

    def on_generation(self, report: Report) -> None:
        before, champion = self._snapshot.champion, report.snapshot.champion
        changed = report.new_champion or (before and champion and before.record != champion.record)
        behaviour = self._behaviour_of(champion) if changed else self._behaviour
        with interrupts.deferred():
            if changed:
                checkpoints.save_champion(self._folder / CHAMPION, report.snapshot, behaviour)
            self.log(report, behaviour)
            self._snapshot, self._behaviour = report.snapshot, behaviour
            if time.monotonic() >= self._next_save:
                self._save()

    def log(self, report: Report, behaviour: Behaviour | None = None) -> None:
        """Add a generation to the history, the dashboard and the milestones."""
        if milestones.is_milestone(report.generation):
            behaviour = behaviour or self._probe.behaviour(report.snapshot.champion)
            milestones.save(self._folder, report.snapshot, behaviour)
        self._history.add(report)
        self._dashboard.add(report)
        self._saved = -1

    def _behaviour_of(self, champion: Champion | None) -> Behaviour:
        if self._trainer.may_change:
            self._probe.refresh()
        return self._probe.behaviour(champion)

    def on_stop(self, reason: str) -> None:
        """Save champion.pt and last.pt, which the final check or a listener may have outdated."""
        trainer, self._reason = self._trainer, reason
        snapshot = self._snapshot._replace(totals=trainer.totals, champion=trainer.champion)
        if measured_anew := trainer.champion is not self._snapshot.champion:
            snapshot = snapshot._replace(objective=trainer.objective.state_dict())
        changed = measured_anew or trainer.may_change
        behaviour = self._behaviour_of(trainer.champion) if changed else self._behaviour
        with interrupts.deferred():
            if changed:
                checkpoints.save_champion(self._folder / CHAMPION, snapshot, behaviour)
            if changed or snapshot.totals != self._snapshot.totals:
                self._snapshot, self._behaviour, self._saved = snapshot, behaviour, -1
            self._save()

    @interrupts.deferred()
    def on_result(self, result: Result) -> None:
        test, findings = result.test.summary() if result.test else None, result.findings.summary
        self._dashboard.add_results(self._snapshot.totals.generations, test or {}, findings)
        self._summarise(self._reason, test, findings)

    @interrupts.deferred()
    def on_error(self, error: BaseException) -> None:
        try:
            if self._unfinished:
                self._save()
                self._summarise("interrupted", None, {})
        except BadInput:
            if isinstance(error, KeyboardInterrupt):  # otherwise the first error is the one to tell
                raise

    @interrupts.deferred()
    def add_gif(self, gif: bytes) -> None:
        files.write(self._folder / folder.GIF, gif)
        self._dashboard.add_picture(self._snapshot.totals.generations, "champion", gif)

    @interrupts.deferred()
    def add_heat_map(self, png: bytes) -> None:
        files.write(self._folder / folder.HEAT_MAP, png)
        self._dashboard.add_picture(self._snapshot.totals.generations, "archive/map", png)

    def close(self) -> None:
        self._logs.close()

    def _save(self) -> None:
        """Write last.pt for the last finished generation."""
        if self._saved == self._snapshot.totals.generations:
            return
        began, events = time.monotonic(), self._dashboard.position
        # The logs reach the disk first: on resume they may be ahead, but never behind.
        self._history.sync()
        self._dashboard.log.sync()
        checkpoints.save_last(self._folder / LAST, self._snapshot, events, self._behaviour)
        self._saved = self._snapshot.totals.generations
        # The quicker of two saves sets the pace, so that one stall doesn't cause a long silence.
        self._save_seconds = (self._save_seconds[-1], time.monotonic() - began)
        self._next_save = began + max(_SAVE_EVERY, min(self._save_seconds) / _SAVING_SHARE)

    def _summarise(
        self, stop: str, test: Mapping[str, Any] | None, findings: Mapping[str, Any]
    ) -> None:
        config, engine = self._snapshot.config, self._trainer.engine
        champion, blank = self._snapshot.champion, torch.zeros(config.network.size)
        genome = champion.genome if champion else blank
        summary = {
            "game": config.game.name,
            "model": config.model.name,
            "algo": config.algo.name,
            "engine": engine.name,
            "device": engine.device.type,
            "parameters": config.network.parameters(genome),
            "architecture": config.network.architecture(genome),
            "stop": stop,
            **dump(self._snapshot.totals),
            "test": test,
            **findings,
        }
        files.write(self._folder / folder.SUMMARY, (json.dumps(summary, indent=2) + "\n").encode())
        self._unfinished = False
