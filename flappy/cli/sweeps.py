"""`flappy train --multirun`: checking a sweep's jobs, and running them through Hydra's plugins."""

import itertools
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from flappy.cli import load_users_code, overrides, showing_notices
from flappy.cli.shell import announcing_compilation, command
from flappy.config.compose import Settings
from flappy.config.jobs import Job
from flappy.config.launchers import Sweep
from flappy.config.schema import Config
from flappy.config.yaml_files import RUN_DIR, SWEEP_DIR, SWEEP_SUBDIR
from flappy.errors import BadInput
from flappy.runs import folder
from flappy.runs.listing import LAST
from flappy.system import interrupts
from flappy.system.machine import sharing_cores
from flappy.system.text import counted, number, say
from flappy.training.callbacks import progress_words
from flappy.training.planning import plan
from flappy.training.run import Run, new_trainer
from flappy.workers.pool import closing_workers


def check(jobs: Sequence[Job]) -> None:
    """In a sweep, a setting must act in at least one of the jobs."""

    for key, refusal in itertools.chain(*(job.unused.items() for job in jobs)):
        if all(key in job.unused or key not in job.changes for job in jobs):
            raise BadInput(refusal)
    if any(job.folders.get(RUN_DIR) and not job.folders.get(SWEEP_DIR) for job in jobs):
        raise BadInput(f"{RUN_DIR} is for a single run; --multirun takes {SWEEP_DIR}")


def root_for(jobs: Sequence[Job], sweep: Sweep) -> Path:
    """The sweep's folder, after checking that every job can run, if it is to run here."""

    if jobs[0].config.resume:
        return Path(jobs[0].config.resume).parents[1]
    if sweep.runs_here:
        with announcing_compilation():
            for job in jobs:
                new_trainer(job.config)
    if len({_subdir(job, number) for number, job in enumerate(jobs)}) < len(jobs):
        raise BadInput(f"{SWEEP_SUBDIR} gives two jobs the same folder")
    named = jobs[0].folders[SWEEP_DIR]
    root = folder.expand(named) if named else folder.new_folder("sweep")
    for place, job in enumerate(jobs):
        folder.check_unused(root / _subdir(job, place))
    return root


def placed(job: Job, number: int, root: Path) -> Config:
    place = str(root / _subdir(job, number))
    return job.config if job.config.resume else replace(job.config, run_dir=place)


def _subdir(job: Job, number: int) -> str:
    return job.folders[SWEEP_SUBDIR] or str(number)


def differing(requests: Sequence[Settings]) -> list[list[str]]:
    """For each job, the key=value words in which the jobs differ."""

    keys = [key for key in requests[0] if any(r.get(key) != requests[0][key] for r in requests)]
    return [[f"{key}={request.get(key)}" for key in keys] for request in requests]


def launch(given: Namespace, sweep: Sweep, requests: list[Settings], root: Path) -> None:
    task = _Task(given, Path.cwd(), root, sweep.threads(len(requests)), grid=requests)
    say(f"Launching {counted(len(requests), 'job')} with {sweep.launcher}, into {root}")
    with _waiting(root):
        scores = sweep.launch(task, root, words := differing(requests))
        if sweep.launcher.startswith("submitit"):  # whose jobs print into its own files
            for own, score in zip(words, scores, strict=True):
                say(f"{' '.join(own) or 'The job'}: validation score {number(score)}")


def search(given: Namespace, sweep: Sweep) -> None:
    """Let a sweeper choose the jobs. It hears only of their champions' validation scores."""

    swept = [word for word in sweep.words if overrides.has_several_values(word)]
    if not swept:
        raise BadInput(
            "the sweeper has nothing to choose; give it a 'key=interval(1,2)' or key=a,b"
        )
    fixed = [word for word in sweep.words if word not in swept]
    first = overrides.read([*fixed, *map(overrides.first_value, swept)])[0]
    check(jobs := [plan(first, given.config_dir)])
    if jobs[0].config.resume or given.cfg:
        raise BadInput("a sweeper chooses new runs as it goes, so it takes no resume= or --cfg")
    root = root_for(jobs, sweep)
    task = _Task(given, Path.cwd(), root, sweep.threads(None), fixed=fixed)
    with _waiting(root):
        sweep.search(task, root, swept)


@contextmanager
def _waiting(root: Path) -> Iterator[None]:
    try:
        with interrupts.raising():
            yield
    except KeyboardInterrupt:
        say(f"Interrupted. Each job that had begun can be resumed from its folder in {root}.")
        raise
    say_how_to_compare(root)


def say_how_to_compare(root: Path) -> None:
    say(f"Compare:    {command('flappy', 'compare', root, '--group')}")
    say(f"Web page:   {command('flappy', 'report', root, '--output', root / 'report.html')}")


@dataclass(frozen=True)
class _Task:
    """One job, in whichever process the launcher gives it."""

    given: Namespace
    cwd: Path
    root: Path
    threads: int | None
    grid: Sequence[Settings] = ()  # every job's settings; or for a sweeper,
    fixed: Sequence[str] = ()  # the words that all its jobs share

    def __call__(self, index: int, words: list[str]) -> float:
        os.chdir(self.cwd)
        with sharing_cores(self.threads), showing_notices(), closing_workers():
            load_users_code(self.given)
            settings = self.grid[index] if self.grid else overrides.read([*self.fixed, *words])[0]
            config = placed(plan(settings, self.given.config_dir, index), index, self.root)
            if config.run_dir and (last := Path(config.run_dir, LAST)).exists():  # it was requeued
                config = replace(config, resume=str(last))
            run = Run(config)
            with interrupts.raising():
                score = run.fit().record.score
        ending = progress_words.ending(run.trainer)
        say(f"{run.folder} ({' '.join(words)}): {ending} Validation score {number(score)}.")
        return score
