"""A stored run's config with a user's changes: for a warm start, a resume or an evaluation."""

import functools
from dataclasses import replace
from pathlib import Path

from flappy.config import jobs
from flappy.config.compose import Composed, Settings, compose, differences
from flappy.config.derived import AUTOMATIC, with_automatic_values
from flappy.config.jobs import Job
from flappy.config.schema import RESUMABLE, Config, observation_keys
from flappy.config.yaml_files import (
    GROUPS,
    PYTHON_GAMES,
    RUN_DIR,
    SWEEP_DIR,
    SWEEP_SUBDIR,
    chooses_a_game,
    options,
)
from flappy.errors import BadInput
from flappy.games.registry import GAMES
from flappy.parsing.plain import as_written, changed, dump, flatten
from flappy.plugins.labels import is_label, plain_name

_INHERITED = ("game.", "model.")
_KEEP_THE_SHAPE = ("model.init.", "model.max_", "model.recurrent", "model.start.")
_PLACES = ("engine", "device", "threads")
_NAMING = {"game": "game.name", "model": "model.kind", "algo": "algo.name"}  # the key for a group
# A game's file may leave these open, and then a run's own values stand.
_OPEN = (
    *("game.id", "game.name", "game.default_max_steps", "game.step_seconds", "game.observation"),
    *("game.code", "game.inputs", "game.outputs", "game.together", "game.endless", "game.info"),
)


def warm_start(stored: Config, settings: Settings, config_dir: Path | None, number: int) -> Job:
    """The stored network and observation; its rules too, unless the settings name a game."""
    job = jobs.fresh(settings, config_dir, number, functools.partial(_inheriting, stored))
    why = f"with init_from: the network comes from {settings['init_from']}"
    check_same_network(stored, job.config, why)
    return job


def _inheriting(
    stored: Config, settings: Settings, config_dir: Path | None, number: int
) -> Composed:
    # The files of the run's own game and model give the defaults for all other keys.
    others = {key: value for key, value in settings.items() if not key.startswith(_INHERITED)}
    names_a_game = "game" in settings or chooses_a_game(settings.get("experiment"), config_dir)
    names = (
        [stored.game.kind]
        if stored.game.kind == "function"
        else [stored.game.name, stored.game.kind]
    )
    files = [n for n in names if n in options("game", config_dir)]
    if files and not names_a_game:
        others["game"] = files[0]
    if stored.model.kind in options("model"):
        others.setdefault("model", stored.model.kind)
    composed, source = compose(others, config_dir, number), settings["init_from"]
    data, changes = composed.data, composed.changes
    jobs.trust((flatten(data) if names_a_game else changes) | settings)  # never what is stored
    if "model" in settings and data["model"]["kind"] != stored.model.kind:
        raise BadInput(f"model can't be changed with init_from: {source} is {stored.model.kind}")

    game = dump(stored.game)
    if names_a_game:
        if not issubclass(GAMES.get(data["game"]["kind"], object), type(stored.game)):
            raise BadInput(f"game can't be changed with init_from: {source} plays {game['name']}")
        if None not in (
            data["game"].get("id", ""),
            data["game"].get("code", ""),
        ):  # as in game=gym alone
            game = data["game"] | {k: game[k] for k in observation_keys(stored.game) if k in game}
    data |= {"game": game, "model": dump(stored.model)}
    if not any(key.startswith("senses.") for key in changes.keys() | settings):
        data["senses"] = dump(stored.senses)
    # game.* and model.* in a user's own experiment file count as typed settings.
    theirs = {k: v for k, v in (changes | settings).items() if k.startswith(_INHERITED)}
    wanted = _with_settings(data, theirs)
    notes = (*composed.notes, f"The network, its senses and the observation are from {source}.")
    return composed._replace(data=wanted, changes=changes | differences(data, wanted), notes=notes)


def resumed(stored: Config, run: Path, settings: Settings, config_dir: Path | None) -> Job:
    """The stored config with the safe changes. Repeating a value is no change."""
    old = flatten(dump(stored))
    wanted = _values_of_groups({k: v for k, v in settings.items() if k in GROUPS}, config_dir, old)
    wanted |= {k: v for k, v in settings.items() if k not in (*GROUPS, "resume", RUN_DIR)}
    if keys := wanted.keys() & {SWEEP_DIR, SWEEP_SUBDIR}:
        raise _unchangeable(min(keys), run)
    for group in ("algo", "model"):
        if f"{group}.code" in wanted.keys() - old:
            raise _unchangeable(group, old[_NAMING[group]])
    # What `auto` meant when the run began still stands, and so does an environment's version.
    wanted = {k: v for k, v in wanted.items() if not (k in AUTOMATIC and v == "auto")}
    if "game.id" in wanted and str(old.get("game.id")).startswith(f"{wanted['game.id']}-v"):
        wanted["game.id"] = old["game.id"]
    jobs.trust(wanted)
    config = Config.parse(changed(dump(stored.portable()), wanted))
    check_resumable(stored, config)
    changes = {k: v for k, v in differences(old, dump(config)).items() if k in RESUMABLE}
    return Job(
        replace(config, resume=str(run), rival=stored.rival),
        changes,
        {RUN_DIR: settings.get(RUN_DIR) or ""},
    )


def _values_of_groups(groups: Settings, config_dir: Path | None, old: Settings) -> Settings:
    """The values that choices such as game=snake stand for. One other than the run's is refused."""
    if not groups:
        return {}
    files = {group: name for group, name in groups.items() if group != "experiment"}
    if "experiment" in groups:
        chosen = flatten(compose(groups, config_dir).data)
        values = differences(compose(files, config_dir).data, chosen)
    else:  # some defaults depend on both the game and the model
        game = old["game.kind"] if old["game.kind"] in PYTHON_GAMES else old["game.name"]
        own = {"game": game, "model": old["model.kind"]}
        own = {group: name for group, name in own.items() if name in options(group)}
        chosen, values = flatten(compose(own | groups, config_dir).data), {}
    # A game's file also gives defaults for other sections, over which the run's own values stand.
    unusual = differences(compose({}).data, chosen)
    values |= {key: value for key, value in unusual.items() if key.split(".")[0] in files}
    for group, key in _NAMING.items():
        if (group in groups or key in values) and chosen[key] not in (old[key], "auto"):
            raise _unchangeable(group, old[key])
    if "game.observation" not in old:  # model=conv sets it, for the games that have one
        values.pop("game.observation", None)
    return {k: v for k, v in values.items() if k not in _OPEN or v not in (None, "auto")}


def for_evaluation(stored: Config, settings: Settings, max_steps: int | None) -> Config:
    """A run's config with other rules, or another engine, device or number of threads."""
    for key in settings:
        if not key.startswith(("game.", "senses.")) and key not in _PLACES:
            raise BadInput(f"--set changes game.*, senses.*, {', '.join(_PLACES)}; not {key}")
        if key == "senses.ignore":
            raise BadInput("senses.ignore acts only in training; senses.hide acts here too")
    values: Settings = {"threads": None, "max_steps": max_steps or stored.max_steps}
    if stored.engine != "tensor":  # a changed rule may need the tensor engine
        values["engine"] = "auto"
    data = changed(dump(stored.portable()), values)
    jobs.trust(settings)
    wanted = _with_settings(data, settings)
    composed = Composed(wanted, differences(data, wanted), {})
    config = jobs.checked(with_automatic_values(composed)).single_config()
    return replace(config, rival=stored.rival)


def check_same_network(stored: Config, config: Config, why: str) -> None:
    keys = [key for key in _changes(stored, config) if key.startswith(_INHERITED)]
    keys = [key for key in keys if key != "game.name"]
    culprits = [
        key for key in keys if key.startswith("model.") and not key.startswith(_KEEP_THE_SHAPE)
    ]
    before, after = stored.network, config.network
    if (before.input_shape, before.outputs) != (after.input_shape, after.outputs):
        culprits += [k for k in keys if k[len("game.") :] in observation_keys(stored.game)] or keys
    if culprits:
        raise BadInput(f"{culprits[0]} can't be changed {why}")


def check_resumable(stored: Config, config: Config) -> None:
    old = flatten(dump(stored))
    for key in _changes(stored, config):
        if key not in RESUMABLE:
            raise _unchangeable(key, plain_name(old.get(key)))


def _changes(stored: Config, config: Config) -> list[str]:
    """The keys that differ. A user's own code may be edited, as it must be after it has failed."""
    old, new = flatten(dump(stored)), differences(dump(stored), dump(config))
    edited = {k for k, v in new.items() if is_label(v) and is_label(old.get(k))}
    return [k for k, v in new.items() if k not in edited or plain_name(v) != plain_name(old[k])]


def _with_settings(data: Settings, settings: Settings) -> Settings:
    """Stored data with the user's changes. Another environment or function gets its own name."""
    new = changed(data, settings)
    moved = any(new["game"].get(key) != data["game"].get(key) for key in ("id", "code"))
    if moved and "game.name" not in settings:
        new["game"]["name"] = "auto"
    if moved and "code" in new["game"]:
        new["game"] |= dict.fromkeys(("inputs", "outputs", "together"), "auto")
    return new


def _unchangeable(key: str, value: object) -> BadInput:
    return BadInput(
        f"{key} can't be changed on resume (the run has {as_written(value)}); "
        "init_from= starts a new run from its champion"
    )
