"""Settings to plain data, by Hydra.

This uses Hydra's loader alone. `@hydra.main` writes a folder before a config can be refused, and
`hydra.compose` can't be called from a program that uses Hydra itself.
"""

import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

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
    PRIMARY,
    RUN_DIR,
    Files,
    options,
    refuse_hydra_key,
)
from flappy.errors import BadInput
from flappy.parsing.plain import dump, flatten

PATH_KEYS = ("resume", "init_from", "data")  # taken as typed, with no interpolation
TEXT_KEYS = ("name", *FOLDER_KEYS)

REMOVED = "\0removed"  # the value of ~key, for a key of game.kwargs or the like

_ONE_COMMAND = ContextVar[object]("command", default=None)

Settings = dict[str, Any]  # plain values by dotted key; a group's value is the name of a file


class Composed(NamedTuple):
    data: dict[str, Any]
    changes: Settings  # what the user's settings and experiment change in the groups' defaults
    folders: dict[str, str]  # by FOLDER_KEYS; empty if not set
    declares_a_sweep: bool = False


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
        chosen, defaults = config.hydra.runtime.choices, _values(config)
        experiment = options("experiment", config_dir).get(chosen.get("experiment"))
        if experiment and not experiment.is_relative_to(CONF):
            defaults = _values(load({group: chosen[group] for group in GROUPS[:-1]}, config_dir))
        for key, value in settings.items():
            if value == REMOVED:
                section, _, name = key.rpartition(".")
                if name not in (OmegaConf.select(config, section) or ()):
                    raise BadInput(f"~{key}: there is no such key to remove")
                with open_dict(holder := OmegaConf.select(config, section)):
                    del holder[name]
            elif key not in GROUPS + PATH_KEYS:
                OmegaConf.update(config, key, value, force_add=True)  # the schema knows the keys

        typed = sorted(f"{k}={v}" for k, v in settings.items() if k not in FOLDER_KEYS)
        config.hydra.job.num, config.hydra.job.override_dirname = job, ",".join(typed)
        with _as_the_current_job(config):
            data = _values(config, resolve=True)
            folders = {key: str(OmegaConf.select(config, key) or "") for key in FOLDER_KEYS}
    for key in ("resume", "init_from"):
        if data[key] is not None:
            raise BadInput(f"{key} belongs among the settings, not in a config file")
    if RUN_DIR in settings and (other := next(filter(settings.get, FOLDER_KEYS[1:]), None)):
        raise BadInput(f"{RUN_DIR} is for a single run, and {other} for --multirun; give one")
    for group in GROUPS[:-1]:
        path, section = options(group, config_dir).get(chosen[group]), data.get(group)
        if not isinstance(section, dict) or "kind" not in section:
            known = ", ".join(options(group))
            raise BadInput(f"{path} gives no kind; `defaults: [NAME]` builds on one of {known}")
    data |= {key: value for key, value in settings.items() if key in PATH_KEYS}
    del data["resume"]
    return Composed(data, differences(defaults, data), folders, declares_a_sweep(config))


def declares_a_sweep(config: DictConfig) -> bool:
    hydra, chosen = config.hydra, config.hydra.runtime.choices
    plugins = {chosen["hydra/launcher"], chosen["hydra/sweeper"]} != {"basic"}
    return bool(plugins or hydra.sweeper.get("params") or hydra.mode == RunMode.MULTIRUN)


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Settings:
    before = flatten(old)
    return {key: value for key, value in flatten(new).items() if before.get(key, ...) != value}


def load(choices: Settings, config_dir: Path | None, sweep_words: Sequence[str] = ()) -> DictConfig:
    """Hydra's whole config for these choices of files."""

    if sweep_words or (config_dir and not _ONE_COMMAND.get()):
        return _loaded(choices, config_dir, sweep_words)
    edited = tuple((path, path.stat().st_mtime_ns) for path in CONF.rglob("*.yaml"))
    names = tuple((group, None if name is None else str(name)) for group, name in choices.items())
    return copy.deepcopy(_kept(names, config_dir, (edited, config_dir and _ONE_COMMAND.get())))


@contextmanager
def reading_files_once() -> Iterator[None]:
    """For one command, in the course of which a user's YAML files count as unchanged."""

    before = _ONE_COMMAND.set(object())
    try:
        yield
    finally:
        _ONE_COMMAND.reset(before)


@functools.lru_cache(maxsize=256)
def _kept(choices: tuple, config_dir: Path | None, version: object) -> DictConfig:
    """Hydra takes a tenth of a second, which a loop over seeds need pay only once."""

    return _loaded(dict(choices), config_dir, ())


def _loaded(choices: Settings, config_dir: Path | None, sweep_words: Sequence[str]) -> DictConfig:

    overrides = list(sweep_words)
    for group, name in choices.items():
        known = options(group, config_dir)
        if name is None and group == "experiment":
            continue
        if str(name) not in known:
            raise BadInput(
                f"{group} must be one of {', '.join(known)}, not {name}; "
                f"--config-dir DIR adds those in DIR/{group}/"
                + f", and Gymnasium's are game=gym game.id={name}"
                * ("-v" in str(name))
            )
        overrides.append(f"{group}={_quoted(name)}")

    Plugins.instance().register(Files)
    places = ConfigSearchPathImpl()
    places.append("hydra", "pkg://hydra.conf")
    places.append("main", f"{Files.scheme()}://{config_dir or ''}")
    places.append("schema", "structured://")
    read = functools.partial(ConfigLoaderImpl(places).load_configuration, PRIMARY)
    config = read(overrides, RunMode.RUN, False)
    chosen, grows = config.hydra.runtime.choices, OmegaConf.select(config, "algo.kind") == "neat"
    if grows and "model" not in choices and chosen["model"] == "dense":  # it brings its own
        overrides += ["model=graph", *[f"algo={_quoted(chosen['algo'])}"] * ("algo" not in choices)]
        config = read(overrides, RunMode.RUN, False)
    if pairing := _pairing(config.hydra.runtime.choices, config_dir):
        config = read([*overrides, f"pairing={pairing}"], RunMode.RUN, False)
    return config


def _quoted(name: object) -> str:
    return QuotedString(str(name), Quote.single).with_quotes()


def _pairing(chosen: Mapping[str, str], config_dir: Path | None) -> str | None:
    """Our defaults for this game with this model. They must not cover up a user's own files."""
    files = (options(group, config_dir)[chosen[group]] for group in ("game", "model"))
    name = f"{chosen['game']}_{chosen['model']}"
    return (
        name if name in options("pairing") and all(f.is_relative_to(CONF) for f in files) else None
    )


def _values(config: DictConfig, resolve: bool = False) -> Any:
    if resolve:  # Hydra's own section has values that are missing
        config = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    values: Any = OmegaConf.to_container(config, resolve=resolve, throw_on_missing=resolve)
    return {key: value for key, value in values.items() if key != "hydra"}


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
        raise BadInput(f"{key}: " * bool(key) + (lines or [repr(error.__cause__)])[0]) from None
