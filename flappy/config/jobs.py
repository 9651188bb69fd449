"""From settings to a checked config: for a fresh run, a warm start, a resume or an evaluation."""

from collections.abc import Set
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from flappy.config.compose import Composed, Settings, compose, differences
from flappy.config.schema import AUTOMATIC, RESUMABLE, Config, observation_keys
from flappy.config.yaml_files import (
    GROUPS,
    RUN_DIR,
    SWEEP_DIR,
    SWEEP_SUBDIR,
    chooses_a_game,
    options,
    stated_kind,
)
from flappy.errors import BadInput
from flappy.games.registry import GAMES, import_module
from flappy.gymnasium.environment import Environment, completed
from flappy.gymnasium.recipes import ALLOWED, texts
from flappy.parsing.plain import changed, dump, flatten
from flappy.plugins.labels import is_label, plain_name

_INHERITED = ("game.", "model.")
_OPEN = {
    f"game.{key}" for key in ("id", "name", "default_max_steps", "step_seconds", "observation")
}
_PAIRS = {"algo.crossover.elite_pair", "algo.crossover.best_pair"}
_NO_SHAPE = ("model.init.", "model.max_", "model.recurrent")  # they leave a network as it is
_PLACES = ("engine", "device", "threads")


class Job(NamedTuple):
    config: Config
    changes: Settings  # the user's own
    folders: dict[str, str]
    declares_a_sweep: bool = False

    @property
    def unused(self) -> dict[str, str]:
        """For each of the changes that does nothing in this config, a line that says why."""
        reasons = {key: why for keys, why in self.config.unused_keys() for key in keys}
        found = {k: reasons.get(k) or reasons.get(k.rpartition(".")[0]) for k in self.changes}
        return {key: f"{key} has no effect, since {why}" for key, why in found.items() if why}

    def single_config(self) -> Config:
        """The config, for a job that is no part of a sweep."""
        if self.declares_a_sweep:
            raise BadInput("these files declare a sweep, which is for `flappy train --multirun`")
        if unused := self.unused:
            raise BadInput(next(iter(unused.values())))
        if self.folders.get(SWEEP_DIR) or self.folders.get(SWEEP_SUBDIR):
            key = SWEEP_DIR if self.folders[SWEEP_DIR] else SWEEP_SUBDIR
            if not self.folders[RUN_DIR]:  # a file may name a folder for each way of running it
                raise BadInput(f"{key} needs --multirun; a single run takes {RUN_DIR}")
        return replace(self.config, run_dir=self.folders.get(RUN_DIR) or None)


def fresh(settings: Settings, config_dir: Path | None = None, number: int = 0) -> Job:
    composed = compose(settings, config_dir, number)
    trust(flatten(composed.data))
    return _job(composed, config_dir, settings.keys())


def trust(settings: Settings) -> None:
    """Let environments import and open what the user's own settings name."""
    if isinstance(id := settings.get("game.id"), str) and ":" in id:
        import_module(id.rpartition(":")[0])
    for key, value in settings.items():
        if key.startswith("game.kwargs."):
            ALLOWED.update(texts([value, key.split(".")[3:]]))


def warm_start(stored: Config, settings: Settings, config_dir: Path | None, number: int) -> Job:
    """The stored network and observation; its rules too, unless the settings name a game."""
    inherited = {k: v for k, v in settings.items() if k.startswith(_INHERITED)}
    own = {key: value for key, value in settings.items() if key not in inherited}
    source, games = settings["init_from"], options("game", config_dir)
    names_a_game = "game" in settings or chooses_a_game(settings.get("experiment"), config_dir)
    if not names_a_game and (
        files := [n for n in (stored.game.name, stored.game.kind) if n in games]
    ):
        own["game"] = files[0]  # for its other defaults
    if "model" not in own and stored.model.kind in options("model"):
        own["model"] = stored.model.kind
    data, changes, folders, sweep = compose(own, config_dir, number)
    trust((flatten(data) if names_a_game else changes) | settings)  # never what `stored` chose
    if "model" in settings and data["model"]["kind"] != stored.model.kind:
        raise BadInput(f"model can't be changed with init_from: {source} is {stored.model.kind}")

    game, seen = dump(stored.game), {f"game.{key}" for key in observation_keys(stored.game)}
    if names_a_game:
        if not issubclass(GAMES.get(data["game"]["kind"], object), type(stored.game)):
            raise BadInput(f"game can't be changed with init_from: {source} plays {game['name']}")
        game = data["game"] | {k: v for k, v in game.items() if f"game.{k}" in seen}
        if "id" in game and game["id"] is None:  # game=gym alone names no other environment
            game = dump(stored.game)
    # A user's own experiment is held to the stored network, as their settings are.
    inherited = {k: v for k, v in changes.items() if k.startswith(_INHERITED)} | inherited
    data |= {"game": game, "model": dump(stored.model)}
    if not any(key.startswith("senses.") for key in changes.keys() | settings):
        data["senses"] = dump(stored.senses)
    wanted = _with_settings(data, inherited)
    job = _job(
        Composed(wanted, changes | differences(data, wanted), folders, sweep),
        config_dir,
        own.keys(),
    )
    check_same_network(stored, job.config, f"with init_from: the network comes from {source}")
    return job


def resumed(stored: Config, run: Path, settings: Settings, config_dir: Path | None) -> Job:
    """The stored config with the safe changes. Repeating a value is no change."""
    old = flatten(dump(stored))
    wanted = _values_of_groups({k: v for k, v in settings.items() if k in GROUPS}, config_dir, old)
    wanted |= {k: v for k, v in settings.items() if k not in (*GROUPS, "resume", RUN_DIR)}
    if keys := wanted.keys() & {SWEEP_DIR, SWEEP_SUBDIR}:
        raise _unchangeable(min(keys), run)
    for group in (group for group in ("algo", "model") if f"{group}.code" in wanted.keys() - old):
        raise _unchangeable(group, old.get(f"{group}.name", old[f"{group}.kind"]))
    # What `auto` meant when the run began still stands.
    automatic = (*AUTOMATIC, "validation_steps", "test_steps")
    wanted = {k: v for k, v in wanted.items() if not (k in automatic and v == "auto")}
    if "game.id" in wanted and str(old.get("game.id")).startswith(f"{wanted['game.id']}-v"):
        wanted["game.id"] = old["game.id"]  # and so does the version that it had
    trust(wanted)
    config = Config.parse(changed(dump(stored.portable()), wanted))
    check_resumable(stored, config)
    changes = {k: v for k, v in differences(old, dump(config)).items() if k in RESUMABLE}
    config = replace(config, resume=str(run))
    return Job(config, changes, {RUN_DIR: settings.get(RUN_DIR) or ""})


def for_evaluation(stored: Config, settings: Settings, max_steps: int | None) -> Config:
    """A run's config with other rules, or another engine, device or number of threads."""
    for key in settings:
        if not key.startswith(("game.", "senses.")) and key not in _PLACES:
            raise BadInput(f"--set changes game.*, senses.*, {', '.join(_PLACES)}; not {key}")
    stored = stored.portable()
    values: Settings = {"threads": None, "max_steps": max_steps or stored.max_steps}
    if stored.engine != "tensor":  # a changed rule may need the tensor engine
        values["engine"] = "auto"
    data = changed(dump(stored), values)
    trust(settings)
    wanted = _with_settings(data, settings)
    return _job(Composed(wanted, differences(data, wanted), {}), None).single_config()


def check_same_network(stored: Config, config: Config, why: str) -> None:
    keys = [key for key in _changes(stored, config) if key.startswith(_INHERITED)]
    keys = [key for key in keys if key != "game.name"]
    culprits = [key for key in keys if key.startswith("model.") and not key.startswith(_NO_SHAPE)]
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
    """Stored data with the user's changes. Another environment gets its own name."""
    new = changed(data, settings)
    if new["game"].get("id") != data["game"].get("id") and "game.name" not in settings:
        new["game"]["name"] = "auto"
    return new


def _job(composed: Composed, config_dir: Path | None, typed: Set[str] = frozenset()) -> Job:
    data, changes, folders, sweep = composed
    if GAMES.get(str(data["game"].get("kind"))) is Environment:
        data = data | {"game": completed(data["game"], data.get("max_steps"))}
        changes = {k: v for k, v in changes.items() if (k, v) != ("game.name", "auto")}
    rates = {key: flatten(data).get(key) for key in _PAIRS}
    if "crossover" in changes and set(rates.values()) == {0} and not _PAIRS & typed:
        data = changed(data, {"algo.crossover.elite_pair": 1.0})  # or it would never be called
    config = Config.parse(data)
    for group in ("game", "algo"):
        _check_label(group, data[group], changes, config_dir)
    return Job(config, changes, folders, sweep)


def _check_label(group: str, section: Settings, changes: Settings, config_dir: Path | None) -> None:
    """Refuse a name that passes for the choice of a file. It may only label changed values."""
    key, name, kind = f"{group}.name", str(section.get("name")), section["kind"]
    if kind == "own":
        return
    if key in changes and name != changes.get(f"{group}.kind"):
        alone = not any(other.startswith(f"{group}.") for other in changes.keys() - {key})
        misleads = alone or name.lower() in options(group, config_dir)
    else:  # a user's algo file may keep the name of one of ours, but only if it is of that kind
        ours = config_dir and group == "algo" and name in options(group)
        doubtful = ours and stated_kind(options(group, config_dir)[name]) != kind  # quick to see
        misleads = bool(doubtful) and compose({group: name}, config_dir).data[group]["kind"] != kind
    if misleads:
        raise BadInput(f"{key} is only a label; to choose the {group}, set {group}={name}")


def _values_of_groups(groups: Settings, config_dir: Path | None, old: Settings) -> Settings:
    """What these choices change in the defaults. A choice other than the run's is refused."""
    if not groups:
        return {}
    # Some defaults depend on both the game and the model.
    runs_own = {"game": "gym" if "game.id" in old else old["game.name"], "model": old["model.kind"]}
    unnamed = {group: name for group, name in runs_own.items() if name in options(group)}
    chosen = flatten(
        compose(groups if "experiment" in groups else unnamed | groups, config_dir).data
    )
    # A game's file also gives defaults for other keys, over which the run's own values stand.
    files = {group: name for group, name in groups.items() if group != "experiment"}
    values = differences(compose(files, config_dir).data, chosen) if "experiment" in groups else {}
    values |= {
        k: v for k, v in differences(compose({}).data, chosen).items() if k.split(".")[0] in files
    }
    for group, key in {"game": "game.name", "model": "model.kind", "algo": "algo.name"}.items():
        if (group in groups or key in values) and chosen[key] not in (old[key], "auto"):
            raise _unchangeable(group, old[key])
    if "game.observation" not in old:  # model=conv sets it, for the games that have one
        values.pop("game.observation", None)
    # A game's file may leave these open, and then the run's own values stand.
    return {k: v for k, v in values.items() if k not in _OPEN or v not in (None, "auto")}


def _unchangeable(key: str, value: object) -> BadInput:
    return BadInput(
        f"{key} can't be changed on resume (the run has {'null' if value is None else value}); "
        "init_from= starts a new run from its champion"
    )
