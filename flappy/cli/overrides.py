"""Hydra: overrides to plain data.

This uses the compose API, because `@hydra.main` writes a folder before a config can be refused.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import hydra
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from flappy.errors import BadInput
from flappy.settings import CONF, GROUPS, flatten, options, unknown_key

RUN_DIR, SWEEP_DIR, SWEEP_SUBDIR = "hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir"
MAX_JOBS = 1000

_PATH_KEYS = ("resume", "init_from", "data")  # always as typed
_TEXT_KEYS = ("name", RUN_DIR, SWEEP_DIR, SWEEP_SUBDIR)  # as typed, but ${...} is interpolated


class Setting(NamedTuple):
    key: str
    value: Any
    text: str  # in Hydra's grammar


class Composed(NamedTuple):
    data: dict[str, Any]
    folders: dict[str, str]  # RUN_DIR, SWEEP_DIR and SWEEP_SUBDIR; empty if not set


def read(arguments: Sequence[str], sweep: bool = False) -> list[list[Setting]]:
    """The settings of each job: one, unless `sweep` allows lists and ranges."""
    choices = [_choices(argument, sweep) for argument in arguments]
    if math.prod(map(len, choices)) > MAX_JOBS:
        raise BadInput(f"--multirun takes at most {MAX_JOBS:,} jobs")
    return [list(job) for job in itertools.product(*choices)]


def _choices(argument: str, sweep: bool) -> list[Setting]:
    key, equals, value = argument.partition("=")
    key = key.lstrip("+")
    if not equals or key.startswith("~"):
        raise BadInput(f"expected key=value, such as model=conv, not {argument}")
    if key.startswith("hydra") and key not in _TEXT_KEYS:
        raise BadInput(f"{key} has no effect here; {', '.join(_TEXT_KEYS[1:])} do")
    if key in _PATH_KEYS + _TEXT_KEYS:
        if not value:
            raise BadInput(f"{key}= is empty")
        several = sweep and key in _PATH_KEYS and not Path(value).expanduser().exists()
        return [_text_setting(key, text) for text in (value.split(",") if several else [value])]

    override = _parse(argument if key not in GROUPS else f"{key}={value}")
    if not override.is_sweep_override():
        return [Setting(key, override.value(), str(override.input_line))]
    if not sweep:
        raise BadInput(f"{argument} has several values: add --multirun, or write a list as [a,b]")
    if not override.is_discrete_sweep() or isinstance(override.value(), Glob):
        raise BadInput(f"{argument}: a sweep takes a list of values or a range()")
    prefix = argument.partition("=")[0]
    values = list(itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1))
    if not values:
        raise BadInput(f"{argument} has no values")
    return [setting for value in values for setting in _choices(f"{prefix}={value}", False)]


def _text_setting(key: str, text: str) -> Setting:
    if text == "null" and not key.startswith("hydra"):
        return Setting(key, None, f"{key}=null")
    if len(text) > 2 and text[0] == text[-1] and text[0] in "'\"":  # quoted for Hydra by habit
        text = text[1:-1]
    return Setting(key, text, f"{key}={QuotedString(text, Quote.single).with_quotes()}")


def _parse(argument: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([argument])[0]
    except (HydraException, RecursionError):
        raise BadInput(f"can't read {argument[:200]}: see `flappy train --help`") from None


@dataclass(frozen=True)
class Composer:
    config_dir: str | None = None  # a user's own game/, model/, algo/ and experiment/ files

    def compose(self, settings: Sequence[Setting], job: int = 0) -> Composed:
        overrides = [setting.text for setting in settings if setting.key not in _PATH_KEYS]
        if self.config_dir:
            folder = QuotedString(f"file://{self.config_dir}", Quote.single).with_quotes()
            overrides.append(f"hydra.searchpath=[{folder}]")
        with (
            self._one_line_errors(settings),
            hydra.initialize_config_dir(str(CONF), version_base="1.3"),
        ):
            config = hydra.compose("config", overrides, return_hydra_config=True)
            config.hydra.job.num = job
            HydraConfig.instance().set_config(config)
            folders = {
                key: str(OmegaConf.select(config, key, throw_on_missing=True))
                for key in (RUN_DIR, SWEEP_DIR, SWEEP_SUBDIR)
            }
            own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
            data: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=True)
        data.update({s.key: s.value for s in settings if s.key in _PATH_KEYS})
        return Composed(data, folders)

    def options(self, group: str) -> list[str]:
        return list(options(group, self.config_dir))

    @contextmanager
    def _one_line_errors(self, settings: Sequence[Setting]) -> Iterator[None]:
        groups = [setting for setting in settings if setting.key in GROUPS]
        for key, value, _ in groups:
            if value not in self.options(key):
                raise BadInput(
                    f"{key} must be one of {', '.join(self.options(key))}, not {value}; "
                    f"--config-dir DIR adds those in DIR/{key}/"
                )
        try:
            yield
        except (
            HydraException,
            MissingConfigException,
            OmegaConfBaseException,
            yaml.YAMLError,
        ) as error:
            lines = str(error).splitlines() or [type(error).__name__]
            for key, _, _ in settings:
                if key not in GROUPS and lines[0].startswith(f"Could not override '{key}'"):
                    raise unknown_key(key, list(flatten(self.compose(groups).data))) from None
            where = f"{error.full_key}: " if getattr(error, "full_key", None) else ""  # type: ignore[union-attr]
            shown = lines if isinstance(error, yaml.YAMLError) else lines[:1]
            raise BadInput(where + " ".join(line.strip() for line in shown)) from None
