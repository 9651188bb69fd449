"""The command line's key=value words, in Hydra's grammar, as settings."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Override
from hydra.errors import HydraException

from flappy.config.compose import PATH_KEYS, REMOVED, TEXT_KEYS, Settings, as_settings
from flappy.config.yaml_files import GROUPS, refuse_hydra_key
from flappy.errors import BadInput

MAX_JOBS = 1000


def read(arguments: Sequence[str], sweep: bool = False) -> list[Settings]:
    """The settings of each job: one, unless `sweep` allows lists and ranges."""
    choices = [_choices(argument, sweep) for argument in arguments]
    if math.prod(map(len, choices)) > MAX_JOBS:
        raise BadInput(f"--multirun takes at most {MAX_JOBS:,} jobs")
    return [{k: v for part in job for k, v in part.items()} for job in itertools.product(*choices)]


def _choices(argument: str, sweep: bool) -> list[Settings]:
    key, equals, text = argument.partition("=")
    key = key.lstrip("+")
    if key.startswith("~") and not equals:
        return [as_settings({key[1:]: _removed(key[1:])})]
    if not equals or key.startswith("~"):
        raise BadInput(f"expected key=value, such as model=conv, or ~key, not {argument}")
    refuse_hydra_key(key)
    if key in PATH_KEYS + TEXT_KEYS or (key in GROUPS and not set(text) & set(",({")):
        several = sweep and key in PATH_KEYS and not Path(text).expanduser().exists()
        values = [_as_typed(part) for part in (text.split(",") if several else [text])]
    else:
        values = _parsed(argument, sweep)
    return [as_settings({key: value}) for value in values]


def _removed(key: str) -> Any:
    """What `~key` sets: null; or for a key that the user may add, nothing at all."""

    return REMOVED if ".kwargs." in key else {"senses.hide": [], "senses.noise": 0}.get(key)


def _as_typed(text: str) -> str | None:
    quoted = len(text) > 2 and text[0] == text[-1] and text[0] in "'\""  # for Hydra, by habit
    return None if text == "null" else text[1:-1] if quoted else text


def _parsed(argument: str, sweep: bool) -> list[Any]:
    override = _override(argument)
    if not override.is_sweep_override():
        return [override.value()]
    if not sweep:
        raise BadInput(f"{argument} has several values: add --multirun, or write a list as [a,b]")
    if not override.is_discrete_sweep() or isinstance(override.value(), Glob):
        raise BadInput(
            f"{argument}: a sweep takes a list or a range(), unless it has hydra/sweeper=optuna"
        )
    texts = list(itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1))
    if not texts:
        raise BadInput(f"{argument} has no values")
    return [_parsed(f"{override.key_or_group}={text}", sweep=False)[0] for text in texts]


def has_several_values(argument: str) -> bool:
    """Whether it is a sweep of any kind, such as seed=0,1 or algo.sigma=interval(0.1,1)."""

    key = argument.partition("=")[0].lstrip("+")
    return key not in PATH_KEYS + TEXT_KEYS and _override(argument).is_sweep_override()


def first_value(argument: str) -> str:
    """A sweep's word with just one of its values, to check the settings with."""

    override = _override(argument)
    if isinstance(values := override.value(), IntervalSweep):
        middle = ((values.start or 0) + (values.end or 0)) / 2
        return f"{override.key_or_group}={round(middle) if 'int(' in argument else middle}"
    if isinstance(values, Glob) or (first := next(override.sweep_string_iterator(), None)) is None:
        raise BadInput(f"{argument} has no values")
    return f"{override.key_or_group}={first}"


def _override(argument: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([argument])[0]
    except (HydraException, RecursionError):
        raise BadInput(f"can't read {argument[:200]}: see `flappy train --help`") from None
