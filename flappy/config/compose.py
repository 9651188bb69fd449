"""Settings to plain data, by Hydra.

This uses Hydra's loader alone, which is private, so pyproject.toml bounds Hydra's version.
`@hydra.main` writes a folder before a config can be refused, and `hydra.compose` can't be called
from a program that uses Hydra itself.
"""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from flappy.config.yaml_files import (
    CONF,
    FOLDER_KEYS,
    GROUPS,
    LOOKED_FOR,
    PRIMARY,
    RUN_DIR,
    Files,
    content_of,
    options,
    refuse_hydra_key,
)
from flappy.errors import BadInput
from flappy.parsing.plain import dump, flatten

# They are taken as typed, with no interpolation.
PATH_KEYS = ("resume", "init_from", "against", "data", "neat_config")
TEXT_KEYS = ("name", *FOLDER_KEYS)

_IN_ORDER = ("algo", "game", "model", "pairing", "experiment")  # a later file covers an earlier one

REMOVED = "\0removed"  # the value of ~key, for a key of game.kwargs or the like


_MOST_KEPT = 256
_KEPT: dict[tuple[str, ...], tuple[dict, bytes]] = {}  # the files, and the config, pickled
Settings = dict[str, Any]  # plain values by dotted key; a group's value is the name of a file


class Composed(NamedTuple):
    data: dict[str, Any]
    changes: Settings  # what the user's settings and experiment change in the groups' defaults
    folders: dict[str, str]  # by FOLDER_KEYS; empty if not set
    declares_a_sweep: bool = False
    notes: tuple[str, ...] = ()  # on where its defaults have come from


def as_settings(values: Mapping[str, Any]) -> Settings:
    """Keyword arguments or parsed overrides, in the one form that everything else takes."""
    settings = {key: dump(value) for key, value in flatten(values).items()}
    for key, value in settings.items():
        refuse_hydra_key(key)
        if key in PATH_KEYS + TEXT_KEYS and value is not None and not isinstance(value, str):
            raise BadInput(f"{key} must be text, not {value}")
        if key in PATH_KEYS + TEXT_KEYS and value == "":
            raise BadInput(f"{key}= is empty")
    return settings


def compose(settings: Settings, config_dir: Path | None = None, job: int = 0) -> Composed:
    """The groups' files, with the other settings on top. `job` is its number in a sweep."""
    with one_line_errors():
        config = load({k: v for k, v in settings.items() if k in GROUPS}, config_dir)
        chosen, defaults = dict(config.hydra.runtime.choices), OmegaConf.to_container(config)
        experiment = options("experiment", config_dir).get(chosen.get("experiment", ""))
        if experiment and not experiment.is_relative_to(CONF):  # a user's counts as their settings
            without = load({group: chosen[group] for group in GROUPS[:-1]}, config_dir)
            defaults = OmegaConf.to_container(without)
        for key, value in settings.items():
            if key not in GROUPS + PATH_KEYS:
                _set(config, key, value)
        typed = sorted(f"{k}={v}" for k, v in settings.items() if k not in FOLDER_KEYS)
        config.hydra.job.num, config.hydra.job.override_dirname = job, ",".join(typed)
        with _as_the_current_job(config):
            folders = {key: str(OmegaConf.select(config, key) or "") for key in FOLDER_KEYS}
            is_a_sweep = declares_a_sweep(config)
            with open_dict(config):
                del config["hydra"]  # it has values that are missing
            data: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)

    _check_what_files_say(data, chosen, config_dir)
    if RUN_DIR in settings and (other := next(filter(settings.get, FOLDER_KEYS[1:]), None)):
        raise BadInput(f"{RUN_DIR} is for a single run, and {other} for --multirun; give one")
    data |= {key: value for key, value in settings.items() if key in PATH_KEYS}
    del data["resume"]
    files = [f"{group}/{chosen[group]}.yaml" for group in _IN_ORDER if chosen.get(group)]
    notes = [f"The defaults are from config.yaml, and then {', '.join(files)}."]
    if chosen["model"] == "graph" and "model" not in settings:
        notes.append("model=graph: NEAT grows its own networks")
    changes = differences(cast(Settings, defaults), data)
    return Composed(data, changes, folders, is_a_sweep, tuple(notes))


def _set(config: DictConfig, key: str, value: Any) -> None:
    if value != REMOVED:
        OmegaConf.update(config, key, value, force_add=True)  # the schema knows the keys
        return
    section, _, name = key.rpartition(".")
    if name not in (holder := OmegaConf.select(config, section) or ()):
        raise BadInput(f"~{key}: there is no such key to remove")
    with open_dict(cast(DictConfig, holder)) as opened:
        del opened[name]


def _check_what_files_say(data: Settings, chosen: Mapping, config_dir: Path | None) -> None:
    for key in ("resume", "init_from", "neat_config"):
        if data.get(key) is not None:
            raise BadInput(f"{key} belongs among the settings, not in a config file")
    for group in GROUPS[:-1]:
        if not isinstance(section := data.get(group), dict) or "kind" not in section:
            path, known = options(group, config_dir).get(chosen[group]), ", ".join(options(group))
            raise BadInput(f"{path} gives no kind; `defaults: [NAME]` builds on one of {known}")


def declares_a_sweep(config: DictConfig) -> bool:
    hydra, chosen = config.hydra, config.hydra.runtime.choices
    plugins = {chosen["hydra/launcher"], chosen["hydra/sweeper"]} != {"basic"}
    return bool(plugins or hydra.sweeper.get("params") or hydra.mode == RunMode.MULTIRUN)


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Settings:
    before = flatten(old)
    return {key: value for key, value in flatten(new).items() if before.get(key, ...) != value}


def load(choices: Settings, config_dir: Path | None, sweep_words: Sequence[str] = ()) -> DictConfig:
    """Hydra's whole config for these choices of files."""
    words = list(sweep_words)
    for group, name in choices.items():
        if name is None and group == "experiment":
            continue
        if str(name) not in (known := options(group, config_dir)):
            hint = f", and Gymnasium's are game=gym game.id={name}" if "-v" in str(name) else ""
            raise BadInput(
                f"{group} must be one of {', '.join(known)}, not {name}; "
                f"--config-dir DIR adds those in DIR/{group}/{hint}"
            )
        words.append(f"{group}={_quoted(name)}")

    folder = str(config_dir.absolute()) if config_dir else ""
    config = _read(folder, *words)
    chosen, grows = config.hydra.runtime.choices, OmegaConf.select(config, "algo.kind") == "neat"
    # model/graph.yaml chooses algo=neat, and Hydra can't let two files choose each other.
    if grows and "model" not in choices and chosen["model"] == "dense":
        words.append("model=graph")
        if "algo" not in choices:
            words.append(f"algo={_quoted(chosen['algo'])}")
        config = _read(folder, *words)
    with_neat, files = f"{chosen['algo']}_neat", options("algo", config_dir)
    if (
        chosen["model"] == "graph"
        and with_neat in files
        and files[chosen["algo"]].is_relative_to(CONF)
    ):
        words = [*(word for word in words if not word.startswith("algo=")), f"algo={with_neat}"]
        config = _read(folder, *words)
    if pairing := _pairing(config.hydra.runtime.choices, config_dir):
        config = _read(folder, *words, f"pairing={pairing}")
    return config


def _read(folder: str, *words: str) -> DictConfig:
    """Hydra takes a tenth of a second, so its result is kept until one of its files changes."""
    files, pickled = _KEPT.get(key := (folder, *words), ({}, b""))
    if pickled and all(content_of(path) == content for path, content in files.items()):
        return pickle.loads(pickled)  # a copy, several times as fast as `deepcopy`
    Plugins.instance().register(Files)
    places = ConfigSearchPathImpl()
    places.append("hydra", "pkg://hydra.conf")
    places.append("main", f"{Files.scheme()}://{folder}")
    places.append("schema", "structured://")
    LOOKED_FOR.clear()
    config = ConfigLoaderImpl(places).load_configuration(PRIMARY, list(words), RunMode.RUN, False)
    if len(_KEPT) >= _MOST_KEPT:
        _KEPT.clear()
    _KEPT[key] = dict(LOOKED_FOR), pickle.dumps(config)
    return config


def _quoted(name: object) -> str:
    return QuotedString(str(name), Quote.single).with_quotes()


def _pairing(chosen: Mapping[str, str], config_dir: Path | None) -> str | None:
    """Our defaults for this game with this model. They must not cover up a user's own files."""
    files = (options(group, config_dir)[chosen[group]] for group in ("game", "model"))
    name = f"{chosen['game']}_{chosen['model']}"
    both_ours = all(file.is_relative_to(CONF) for file in files)
    return name if both_ours and name in options("pairing") else None


@contextmanager
def _as_the_current_job(config: DictConfig) -> Iterator[None]:
    """For ${hydra:...} and ${now:...}. A host program gets its own job back afterwards."""
    if not OmegaConf.has_resolver("hydra"):
        setup_globals()
    current = HydraConfig.instance()
    theirs = current.cfg
    current.set_config(config)
    try:
        yield
    finally:
        current.cfg = theirs


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise BadInput("the config files' defaults, or a value, refer to themselves") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        key, lines = getattr(error, "full_key", None), str(error or error.__cause__).splitlines()
        said = lines[0] if lines else repr(error.__cause__)
        raise BadInput(f"{key}: {said}" if key else said) from None
