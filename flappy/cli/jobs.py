"""One training job, from its folder to its result."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from flappy.cli import interrupts, plans, ranks
from flappy.cli.hints import announcing_compilation, command
from flappy.cli.overrides import SWEEP_DIR, SWEEP_SUBDIR, Composer, Setting
from flappy.engines.team import RankLost, Team
from flappy.errors import BadInput, blaming
from flappy.runs import checkpoints, folder, history
from flappy.runs.checkpoints import CHAMPION, LAST, EventsPosition
from flappy.runs.report import Snapshot
from flappy.runs.writer import RunWriter
from flappy.training import Training
from flappy.view import results
from flappy.view.onlookers import Camera, Spectator
from flappy.view.progress import TrainingProgress
from flappy.view.text import counted, say

_ENDINGS = {
    "solved": "Solved",
    "proved": "Proved immortal",
    "generations": "Reached the generation limit",
    "time": "Reached the time limit",
}


def start(plan: plans.Fresh, place: Path | None, team: Team | None) -> None:
    """The folder is made only once nothing is left to refuse."""
    if place:
        folder.check_unused(place)
    with announcing_compilation():
        training = Training(plan.config, plan.start)
    training.snapshot()  # which reads any file of decisions
    place = place or folder.new_folder(plan.config.label)
    with folder.claimed(place):
        _run(training, place, None, team)


def resume(composer: Composer, settings: Sequence[Setting], team: Team | None) -> None:
    path = folder.find_last(plans.value_of(settings, "resume"))
    place = path.parent
    plans.resumed(composer, settings, _load_last(path)[0], place)  # refusals before any write
    if path.name != LAST:
        folder.check_alone(path)
    with folder.locked(place):
        snapshot, events = _load_last(path)  # again: its last writer may have moved on
        with announcing_compilation():
            training = Training(plans.resumed(composer, settings, snapshot, place))
        with blaming(path):
            training.restore(snapshot)
        del snapshot
        if copy := folder.set_aside_edited_champion(place):
            say(f"{CHAMPION} was edited, and the run goes on with its own; yours is in {copy}")
        if training.champion and not (place / history.FILE).exists():
            say(f"{history.FILE} is missing, so a new one begins with the next generation.")
        _run(training, place, events, team)


def _load_last(path: Path) -> tuple[Snapshot, EventsPosition]:
    try:
        return checkpoints.load_last(path)
    except BadInput as error:
        if path.name != LAST:
            raise
        try:
            checkpoints.load_champion(path.with_name(CHAMPION))
        except BadInput:
            raise error from None
        raise BadInput(f"{error} (init_from= can still start from {CHAMPION})") from None


def sweep_folders(planned: Sequence[plans.Fresh]) -> list[Path]:
    """A folder for each job, after checking that every job can run."""
    with announcing_compilation():
        for plan in planned:
            Training(plan.config, plan.start).snapshot()
    subdirs = [plan.folders[SWEEP_SUBDIR] for plan in planned]
    if len(set(subdirs)) < len(subdirs):
        raise BadInput(f"{SWEEP_SUBDIR} gives two jobs the same folder")
    named = planned[0].folders[SWEEP_DIR]
    root = folder.expand(named) if named else folder.new_folder("sweep")
    for subdir in subdirs:
        folder.check_unused(root / subdir)
    return [root / subdir for subdir in subdirs]


def _run(training: Training, place: Path, kept: EventsPosition | None, team: Team | None) -> None:
    with interrupts.raising():
        writer = None
        try:
            with interrupts.deferred():
                writer = RunWriter(place, training.snapshot(), kept)
            _train_and_test(training, writer, team)
        except (KeyboardInterrupt, BrokenPipeError, RankLost):
            if writer:
                with interrupts.deferred():
                    _save_interrupted(training, writer)
            raise
        finally:
            if writer:
                writer.close()


def _train_and_test(training: Training, writer: RunWriter, team: Team | None) -> None:
    config, engine, before = training.config, training.engine, training.totals
    say(
        f"{config.game.name}, {config.model.kind} with {config.network.size:,} parameters, "
        f"{config.algo.name} with a population of {config.population_size:,}, "
        f"{engine.name} engine on {engine.device.type}" + (f", {team.size} ranks" if team else "")
    )
    if config.init_from and not before.generations:
        say(f"Starting from the champion of {config.init_from}, with its network and observation.")
    resuming = f", from generation {before.generations:,}" if before.generations else ""
    say(f"Run folder: {writer.folder}{resuming}")

    if config.watch and not sys.stdout.isatty():
        say("watch=true shows nothing here, since this is not a terminal.")

    camera, spectator = Camera(config, engine, writer.add_film), Spectator(config, engine)
    with TrainingProgress(before) as progress:
        for report in ranks.in_step(team, training) if team else training.generations():
            with interrupts.deferred():
                writer.add(report)
                camera.add(report)
            progress.add(report)
            if spectator.due(report) and sys.stdout.isatty():
                with training.off_the_clock(), progress.hidden():
                    spectator.watch(report)
    with interrupts.deferred():
        writer.save()

    stop, champion, totals = training.stop_reason(), training.champion, training.totals
    assert stop and champion
    played = counted(totals.generations, "generation")
    say(f"{_ENDINGS[stop]} after {played}, {totals.seconds:.1f} s.")
    if totals == before:
        lift = {"solved": "target_score=null", "proved": "until_proved=false target_score=null"}
        limit = "max_seconds" if stop == "time" else "generations"
        say(f"To train further, resume with {lift.get(stop, f'a higher {limit}')}.")
    test, findings = training.test()
    camera.film(champion)
    with interrupts.deferred():
        writer.finish(engine, stop, test.summary(), findings.summary)
    for line in findings.lines:
        say(line)
    say(f"Test: {results.headline(test)}")
    say(f"Replay:     {command('flappy', 'replay', writer.folder)}")
    say(f"Dashboard:  {command('tensorboard', '--logdir', writer.folder)}")


def _save_interrupted(training: Training, writer: RunWriter) -> None:
    if writer.finished:
        return
    writer.finish(training.engine, "interrupted", None, {})
    Camera(training.config, training.engine, writer.add_film).preview(writer.snapshot.champion)
    with suppress(BrokenPipeError):
        say(
            f"Interrupted. Saved after {counted(writer.snapshot.totals.generations, 'generation')}."
        )
        say(f"Resume:  {command('flappy', 'train', f'resume={writer.folder}')}")
