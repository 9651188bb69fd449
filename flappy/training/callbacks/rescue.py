"""Keeping a run that has no folder, when it is interrupted or the user's own code fails."""

from contextlib import closing

from flappy.errors import notify
from flappy.games import wording
from flappy.plugins.labels import OwnCodeFailed
from flappy.runs import checkpoints, folder, milestones
from flappy.runs.behaviour import Probe
from flappy.runs.history import History
from flappy.runs.listing import CHAMPION, LAST
from flappy.runs.report import Report, Snapshot, Statistics
from flappy.system import interrupts
from flappy.training.callbacks import Callback


class Rescue(Callback):
    def __init__(self) -> None:
        self._snapshot: Snapshot | None = None
        self._milestones: dict[int, Snapshot] = {}
        self._rows: list[tuple[int, Statistics, float]] = []

    def on_generation(self, report: Report) -> None:
        self._rows.append((report.generation, report.statistics, report.snapshot.totals.seconds))
        self._snapshot = report.snapshot
        if milestones.is_milestone(report.generation):
            self._milestones[report.generation] = report.snapshot._replace(
                strategy={}, objective={}
            )

    def on_error(self, error: BaseException) -> None:
        if not (self._snapshot and isinstance(error, KeyboardInterrupt | OwnCodeFailed)):
            return
        snapshot, config = self._snapshot, self._snapshot.config
        with interrupts.ignored():
            behaviour = (probe := Probe(config)).behaviour(snapshot.champion)
            place = folder.new_folder(config.label)
            with closing(History(place, 0, wording.has_survival(config.game))) as history:
                for row in self._rows:
                    history.add(*row)
            checkpoints.save_last(
                place / LAST, snapshot, checkpoints.EventsPosition("", 0), behaviour
            )
            checkpoints.save_champion(place / CHAMPION, snapshot, behaviour)
            folder.write_config(place, config)
            for then in self._milestones.values():
                milestones.save(place, then, probe.behaviour(then.champion))
        notify(f"the run so far is saved; flappy.resume({str(place)!r}) goes on with it")
