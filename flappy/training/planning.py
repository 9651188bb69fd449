"""From a user's settings to a job, which may be a new run, a warm start or a resume."""

import os
from contextlib import suppress
from pathlib import Path

from flappy.config import jobs, neat_config, own_parts
from flappy.config.compose import Settings, compose
from flappy.config.jobs import Job
from flappy.config.schema import Config
from flappy.config.stored import resumed, warm_start
from flappy.config.yaml_files import GROUPS, user_folder
from flappy.errors import BadInput
from flappy.games.registry import load_module
from flappy.interop.opening import open_champion, with_opponent
from flappy.parsing.plain import flatten
from flappy.runs import checkpoints, folder
from flappy.runs.listing import CHAMPION, LAST
from flappy.system.torch_state import standard_torch

Folder = str | os.PathLike | None


@standard_torch()
def plan(settings: Settings, config_dir: Folder = None, number: int = 0) -> Job:
    """Work out the job that these settings ask for. `number` is its place in a sweep."""
    settings = dict(settings)
    if (file := settings.pop("neat_config", None)) is None:
        return _plan(settings, config_dir, number)
    for group, name in (("algo", "neat"), ("model", "graph")):
        if settings.get(group, name) != name:
            raise BadInput(f"neat_config is for {group}={name}, not {group}={settings[group]}")
    converted = neat_config.convert(folder.expand(file))
    values, is_a_function = dict(converted.settings), settings.get("game") == "function"
    if not settings.get("resume"):  # which has had the group's defaults
        values["algo"] = "neat"
    if is_a_function:  # the other games read a plain sum's sign
        values["model.activate_outputs"] = True
    job = _plan(values | settings, config_dir, number)
    converted.report(job.config.network, is_a_function)
    the_files = values.keys() - settings.keys()  # which need not all have an effect
    return job._replace(changes={k: v for k, v in job.changes.items() if k not in the_files})


def _plan(settings: Settings, config_dir: Folder, number: int) -> Job:
    kinds, mine = load_named_game(settings, config_dir), user_folder(config_dir)
    settings = own_parts.resolved(settings, mine)
    if run := settings.get("resume"):
        path = folder.find_last(run)
        return resumed(stored_config(path), path, settings, mine)
    if run := settings.get("init_from"):
        job = warm_start(open_champion(run, check_rules=False)[0], settings, mine, number)
    else:
        job = jobs.fresh(settings, mine, number)
    if kinds and job.config.game.kind not in kinds and "game.kind" not in settings:
        name = settings["game"]
        raise BadInput(f"{name}.py would not be played: put `kind: {kinds[0]}` in {name}.yaml")
    return job._replace(config=with_opponent(job.config, job.config.against))


def load_named_game(settings: Settings, config_dir: Folder) -> list[str]:
    """Run CONFIG_DIR/game/NAME.py if the settings themselves say game=NAME. Returns its kinds."""
    paths = own.glob("game/*.py") if (own := user_folder(config_dir)) else ()
    return [kind for p in paths if p.stem == settings.get("game") for kind in load_module(p)]


def trust_for_a_rank(settings: Settings, config_dir: Folder) -> None:
    """Trust what `plan` would, on a rank that gets its config from rank 0."""
    with suppress(BadInput):  # rank 0 says what is wrong
        settings = own_parts.resolved(settings, user_folder(config_dir))
        groups = {key: value for key, value in settings.items() if key in GROUPS}
        jobs.trust(flatten(compose(groups, user_folder(config_dir)).data) | settings)


def stored_config(path: Path) -> Config:
    try:
        return checkpoints.load_last(path).snapshot.config
    except BadInput as error:
        champion = path.with_name(CHAMPION) if path.name == LAST else path
        try:
            open_champion(str(champion), check_rules=False)
        except BadInput:
            raise error from None
        raise BadInput(f"{error} (init_from= can still start from {champion.name})") from None
