"""`flappy train`: its arguments, and the jobs that they ask for."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import yaml

from flappy.cli import DONE, modules, overrides
from flappy.cli.overrides import RUN_DIR, SWEEP_DIR, SWEEP_SUBDIR, Composer, Setting
from flappy.errors import BadInput
from flappy.settings import CONF, GROUPS, dump
from flappy.view.text import say

if TYPE_CHECKING:
    from flappy.engines.team import Team


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}; settings are written key=value, such as generations=3")


def _parser() -> _Parser:
    groups = (f"  {group}={'|'.join(Composer().options(group))}" for group in GROUPS)
    defaults = (CONF / "config.yaml").read_text(encoding="utf-8")
    defaults = defaults[defaults.index("\n\n") + 2 : defaults.index("\nhydra:")]
    parser = _Parser(
        "flappy train",
        description="Train a population. For example: model=conv seed=3 'model.hidden=[16,8]'",
        epilog="groups:\n"
        + "\n".join(groups)
        + f"\n\nother keys, with their defaults:\n\n{defaults}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="Hydra overrides")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="sweep over values such as seed=0,1,2"
    )
    parser.add_argument("-c", "--cfg", choices=["job"], help="print the whole config, and exit")
    parser.add_argument(
        "-cd", "--config-dir", help="a folder with your own game/, model/, algo/ or experiment/"
    )
    parser.add_argument(
        modules.OPTION,
        action="append",
        default=[],
        metavar="FILE.py",
        help="run this file, which defines a game; game=NAME also runs CONFIG_DIR/game/NAME.py",
    )
    return parser


def train(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:  # as torchrun sets it
        return _train(options, None)
    from flappy.cli import ranks

    if int(os.environ.get("RANK", 0)):
        _requests(options)
        ranks.follow()
    with ranks.leading() as team:
        return _train(options, team)


def _requests(options: argparse.Namespace) -> list[list[Setting]]:
    """Each job's settings. The user's own games are imported on the way."""
    requests = overrides.read(options.overrides, options.multirun)
    for file in options.game_module:
        modules.load(file)
    if options.config_dir:
        games = {str(value) for job in requests for key, value, _ in job if key == "game"}
        for path in sorted(Path(options.config_dir).expanduser().glob("game/*.py")):
            if path.stem in games:
                modules.load(path)
    return requests


def _train(options: argparse.Namespace, team: "Team | None") -> int:
    config_dir = options.config_dir and Path(options.config_dir).expanduser().resolve()
    if config_dir and not config_dir.is_dir():
        raise BadInput(f"--config-dir {options.config_dir}: no such folder")
    composer, requests = Composer(str(config_dir) if config_dir else None), _requests(options)
    for key, _, _ in requests[0]:
        if key == RUN_DIR and options.multirun:
            raise BadInput(f"{RUN_DIR} is for a single run; --multirun takes {SWEEP_DIR}")
        if key in (SWEEP_DIR, SWEEP_SUBDIR) and not options.multirun:
            raise BadInput(f"{key} needs --multirun; a single run takes {RUN_DIR}")

    from flappy.cli import jobs, plans  # only now, as they import torch
    from flappy.runs import folder

    if plans.value_of(requests[0], "resume"):
        if options.cfg:
            raise BadInput("--cfg shows a new run's config; a run's own is in its config.yaml")
        for settings in requests:
            jobs.resume(composer, settings, team)
        return DONE

    planned = [plans.fresh(composer, settings, job) for job, settings in enumerate(requests)]
    if options.cfg:
        print(yaml.safe_dump_all([dump(plan.config) for plan in planned], sort_keys=False), end="")
    elif options.multirun:
        for job, place in enumerate(jobs.sweep_folders(planned)):
            say(f"Job {job + 1} of {len(planned)}: {_swept(requests, job)}")
            jobs.start(planned[job], place, team)
            say()
    else:
        named = planned[0].folders[RUN_DIR]
        jobs.start(planned[0], folder.expand(named) if named else None, team)
    return DONE


def _swept(requests: list[list[Setting]], job: int) -> str:
    columns = zip(*requests, strict=True)
    return " ".join(column[job].text for column in columns if len({s.text for s in column}) > 1)
