"""A run from start to finish. The command line and the Python API both come through here."""

from contextlib import ExitStack
from pathlib import Path

from flappy.config.compose import differences
from flappy.config.schema import Config
from flappy.config.stored import check_resumable, check_same_network
from flappy.config.yaml_files import RUN_DIR
from flappy.engines.ranks import RankGroup
from flappy.errors import BadInput, blaming, notify
from flappy.interop.opening import open_champion
from flappy.parsing.plain import dump
from flappy.plugins.labels import is_label, training_with
from flappy.runs import checkpoints, folder, history
from flappy.runs.checkpoints import EventsPosition
from flappy.runs.listing import LAST
from flappy.runs.report import Champion
from flappy.system.machine import default_threads
from flappy.system.text import number as shown
from flappy.system.torch_state import standard_torch
from flappy.training import distributed
from flappy.training.callbacks import Callback, Result
from flappy.training.callbacks.gifs import Gifs
from flappy.training.callbacks.heat_maps import HeatMaps
from flappy.training.callbacks.notices import Notices
from flappy.training.callbacks.rescue import Rescue
from flappy.training.callbacks.run_files import RunFiles
from flappy.training.callbacks.watch import Watch
from flappy.training.loop import Trainer


@standard_torch()
def new_trainer(config: Config, has_listener: bool = False) -> Trainer:
    """Make a trainer at generation 0, or refuse the job. It writes nothing."""
    start = None
    if config.init_from:
        stored, champion, path = open_champion(config.init_from, check_rules=False)
        check_same_network(stored, config, f"with init_from: the network comes from {path}")
        with blaming(path):
            start = config.network.genome(stored.network.plain(champion.genomes[0]).state_dict())
    if not config.game.action_bounds:
        config.network.check_it_can_choose()
    trainer = Trainer(config, start, has_listener)
    trainer.snapshot()  # which reads any file of decisions
    return trainer


class Run:
    """A trainer, and the folder that it has locked until `fit` is over.

    A config with no `run_dir` and no `resume` leaves no files, unless `new_folder` asks for a
    folder in outputs/. A folder is made only once nothing is left to refuse.
    """

    def __init__(
        self, config: Config, new_folder: bool = False, has_listener: bool = False
    ) -> None:
        self._has_listener = has_listener
        self.folder = folder.expand(config.run_dir) if config.run_dir else None
        self._events: EventsPosition | None = None
        with ExitStack() as lock:
            if config.resume:
                self.trainer = self._resume(config, Path(config.resume), lock)
            else:
                if self.folder:
                    folder.check_unused(self.folder)
                self.trainer = new_trainer(config, has_listener)
                if new_folder and not self.folder:
                    self.folder = folder.new_folder(config.label)
                if self.folder:
                    lock.enter_context(folder.claimed(self.folder))
            self._lock = lock.pop_all()

    @standard_torch()
    def _resume(self, config: Config, path: Path, lock: ExitStack) -> Trainer:
        if self.folder and self.folder.resolve() != path.parent.resolve():
            raise BadInput(f"{RUN_DIR} can't be changed on resume (the run is in {path.parent})")
        if path.name != LAST:
            folder.check_alone(path)
        self.folder = path.parent
        lock.enter_context(folder.locked(self.folder))
        snapshot, self._events, behaviour, unsaved = checkpoints.load_last(path)  # it may be newer
        check_resumable(snapshot.config, config)
        if config.generations < snapshot.totals.generations:
            raise BadInput(
                f"generations={config.generations} is the total to reach, and {self.folder} has "
                f"already played {snapshot.totals.generations}"
            )
        trainer = Trainer(config, has_listener=self._has_listener)
        with blaming(path):
            trainer.restore(snapshot)
        genome = snapshot.champion.genome if snapshot.champion else None
        changed = behaviour and behaviour.has_changed(snapshot.config, genome)
        if changed and not self._has_listener:  # with a listener, it may be a curriculum
            raise BadInput(
                f"{checkpoints.what_has_changed(config)} since {path} was saved, so its "
                "scores no longer hold; init_from= starts a new run from its champion"
            )
        if (trainer.revalidate_restored(snapshot.config) or changed) and trainer.champion:
            notify(
                f"the champion plays differently than when {path} was saved, so it was validated "
                f"anew: its score is now {shown(trainer.champion.record.score)}"
            )
        for key, label in differences(dump(snapshot.config), dump(config)).items():
            if is_label(label):
                notify(f"your {key.split('.')[0]} has been edited; the new one takes over")
        for kind in unsaved:
            notify(
                f"your {kind} keeps values between calls that were not saved, so this resume may "
                "differ from an unbroken run; give it `state_dict` and `load_state_dict`"
            )
        for name, copy in folder.set_aside_edits(self.folder, snapshot).items():
            notify(f"{name} differs from {LAST}, which a resume goes by; it is kept as {copy}")
        if snapshot.champion and not (self.folder / history.FILE).exists():
            notify(f"{history.FILE} is missing, so a new one begins with the next generation")
        return trainer

    def fit(self, *listeners: Callback, group: RankGroup | None = None) -> Champion:
        """Train to the end, and return the champion. A run with a folder also tests it."""
        trainer, callbacks = self.trainer, list[Callback]()
        threads = trainer.config.threads or default_threads()
        with self._lock, standard_torch(threads), training_with(trainer.config.own_parts):
            if self.folder:
                files = RunFiles(trainer, self.folder, trainer.snapshot(), self._events)
                self._lock.callback(files.close)
                callbacks += [files, Gifs(trainer, files), HeatMaps(trainer, files)]
            else:
                callbacks.append(Rescue(trainer))
            callbacks += [Notices(), *listeners, Watch(trainer, listeners)]
            reports = distributed.lead(group, trainer) if group else trainer.generations()
            try:
                for callback in callbacks:
                    callback.on_start()
                for report in reports:
                    for callback in callbacks:
                        callback.on_generation(report)
                reason, champion = trainer.stop_reason(), trainer.champion
                assert reason and champion
                for callback in callbacks:
                    callback.on_stop(reason)
                if self.folder:
                    result = Result(trainer.test(), trainer.findings())
                    for callback in callbacks:
                        callback.on_result(result)
            except BaseException as error:
                for callback in callbacks:
                    callback.on_error(error)
                raise
        return champion
