"""`flappy train`"""

import os
from argparse import Namespace

import yaml

from flappy.cli import overrides, sweeps
from flappy.cli.shell import announcing_compilation, command
from flappy.config.jobs import Job
from flappy.config.launchers import Sweep
from flappy.config.schema import Config
from flappy.config.yaml_files import user_folder
from flappy.engines.function_game import MADE
from flappy.engines.ranks import RankGroup, RankLost
from flappy.errors import BadInput, OwnCodeFailed
from flappy.parsing.plain import dump
from flappy.system import interrupts
from flappy.system.text import harmless, say
from flappy.training import distributed
from flappy.training.callbacks.console import Console
from flappy.training.planning import load_named_game, plan, trust_for_a_rank
from flappy.training.run import Run


def main(given: Namespace) -> None:
    keys = {word.lstrip("+").partition("=")[0] for word in given.overrides}
    if given.game_module and MADE and not keys & {"game", "experiment", "resume", "init_from"}:
        given.overrides = [*given.overrides, "game=function"]
    sweep = Sweep.of(given.overrides, given.multirun, user_folder(given.config_dir))
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:  # as torchrun sets it
        return _train(given, sweep, None)
    if sweep.config:
        raise BadInput("torchrun starts the processes itself, so it takes no launcher or sweeper")
    if int(os.environ.get("RANK", 0)):
        for settings in overrides.read(sweep.words, sweep.multirun):
            load_named_game(settings, given.config_dir)
            trust_for_a_rank(settings, given.config_dir)
        distributed.follow()
    with distributed.leading() as group:
        return _train(given, sweep, group)


def _train(given: Namespace, sweep: Sweep, group: RankGroup | None) -> None:
    if sweep.searches:
        return sweeps.search(given, sweep)
    requests = overrides.read(sweep.words, sweep.multirun)
    jobs = [plan(settings, given.config_dir, number) for number, settings in enumerate(requests)]
    if sweep.multirun:
        sweeps.check(jobs)
    configs = [job.config for job in jobs] if sweep.multirun else [jobs[0].single_config()]
    if given.cfg:
        return print("---\n".join(map(_with_its_notes, jobs)), end="")
    if not sweep.multirun:
        return _fit(configs[0], given, group)
    root = sweeps.root_for(jobs, sweep)
    if sweep.config:
        return sweeps.launch(given, sweep, requests, root)
    for number, (job, words) in enumerate(zip(jobs, sweeps.differing(requests), strict=True)):
        say(f"Job {number + 1} of {len(jobs)}: {' '.join(words)}")
        _fit(sweeps.placed(job, number, root), given, group)
        say()
    sweeps.say_how_to_compare(root)


def _with_its_notes(job: Job) -> str:
    comments = "".join(f"# {harmless(note)}\n" for note in job.notes)
    return comments + yaml.safe_dump(dump(job.config), sort_keys=False)


def _fit(config: Config, given: Namespace, group: RankGroup | None) -> None:
    with announcing_compilation():
        run = Run(config, new_folder=True)
    try:
        with interrupts.raising():
            run.fit(Console(run.trainer, run.folder, group.size if group else 1), group=group)
    except (KeyboardInterrupt, RankLost, OwnCodeFailed) as error:
        how = "Stopped" if isinstance(error, OwnCodeFailed) else "Interrupted"
        say(f"{how}. The generations that had finished are saved.")
        again = [f"{part.kind}={part.name}" for part in config.own_parts]
        again = ["--config-dir", given.config_dir, *again] if again else []
        say(f"Resume:  {command('flappy', 'train', f'resume={run.folder}', *again)}")
        raise
    say(f"Replay:     {command('flappy', 'replay', run.folder)}")
    page = run.folder and run.folder / "report.html"
    say(f"Web page:   {command('flappy', 'report', run.folder, '--output', page)}")
    say(f"Dashboard:  {command('tensorboard', '--logdir', run.folder)}")
