"""`flappy train`"""

import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

import yaml

from flappy.checks.errors import BadInput
from flappy.checks.plain import dump
from flappy.cli import overrides
from flappy.cli.shell import announcing_compilation, command
from flappy.config.jobs import Job
from flappy.config.schema import Config
from flappy.config.source import RUN_DIR, SWEEP_DIR, SWEEP_SUBDIR
from flappy.engines.distributed.group import RankGroup, RankLost
from flappy.runs import folder
from flappy.system import interrupts
from flappy.system.text import say
from flappy.training import distributed
from flappy.training.callbacks.console import Console
from flappy.training.run import Run, load_named_game, new_trainer, plan, trust_for_a_rank


def main(given: Namespace) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:  # as torchrun sets it
        return _train(given, None)
    if int(os.environ.get("RANK", 0)):
        for settings in overrides.read(given.overrides, given.multirun):
            load_named_game(settings, given.config_dir)
            trust_for_a_rank(settings, given.config_dir)
        distributed.follow()
    with distributed.leading() as group:
        return _train(given, group)


def _train(given: Namespace, group: RankGroup | None) -> None:
    requests = overrides.read(given.overrides, given.multirun)
    jobs = [plan(settings, given.config_dir, number) for number, settings in enumerate(requests)]
    configs = _swept(jobs) if given.multirun else [jobs[0].single_config()]
    if given.cfg:
        print(yaml.safe_dump_all(map(dump, configs), sort_keys=False), end="")
    elif not given.multirun:
        _fit(configs[0], group)
    else:
        keys = [key for key in requests[0] if any(r.get(key) != requests[0][key] for r in requests)]
        for number, config in enumerate(configs if configs[0].resume else _placed(jobs)):
            values = " ".join(f"{key}={requests[number].get(key)}" for key in keys)
            say(f"Job {number + 1} of {len(jobs)}: {values}")
            _fit(config, group)
            say()


def _fit(config: Config, group: RankGroup | None) -> None:
    with announcing_compilation():
        run = Run(config, new_folder=True)
    try:
        with interrupts.raising():
            run.fit(Console(run.trainer, run.folder, group.size if group else 1), group=group)
    except (KeyboardInterrupt, RankLost):
        say("Interrupted. The generations that had finished are saved.")
        say(f"Resume:  {command('flappy', 'train', f'resume={run.folder}')}")
        raise
    say(f"Replay:     {command('flappy', 'replay', run.folder)}")
    say(f"Dashboard:  {command('tensorboard', '--logdir', run.folder)}")


def _swept(jobs: Sequence[Job]) -> list[Config]:
    """The configs of a sweep, in which a setting must act in at least one of the jobs."""
    for key, refusal in (pair for job in jobs for pair in job.unused.items()):
        if all(key in job.unused or key not in job.changes for job in jobs):
            raise BadInput(refusal)
    if any(job.folders.get(RUN_DIR) and not job.folders.get(SWEEP_DIR) for job in jobs):
        raise BadInput(f"{RUN_DIR} is for a single run; --multirun takes {SWEEP_DIR}")
    return [job.config for job in jobs]


def _placed(jobs: Sequence[Job]) -> list[Config]:
    """Give each job its folder, after checking that every one can run."""
    with announcing_compilation():
        for job in jobs:
            new_trainer(job.config)
    subdirs = [job.folders[SWEEP_SUBDIR] or str(number) for number, job in enumerate(jobs)]
    if len(set(subdirs)) < len(subdirs):
        raise BadInput(f"{SWEEP_SUBDIR} gives two jobs the same folder")
    root = jobs[0].folders[SWEEP_DIR] or folder.new_folder("sweep")
    places = [os.path.join(root, subdir) for subdir in subdirs]
    for place in places:
        folder.check_unused(folder.expand(place))
    return [replace(job.config, run_dir=place) for job, place in zip(jobs, places, strict=True)]
