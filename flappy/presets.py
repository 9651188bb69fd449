"""The files in conf/ as plain data, for callers that have no command line and so no Hydra."""

from typing import Any

import yaml

from flappy.config import Config
from flappy.errors import BadInput
from flappy.settings import CONF, GROUPS, changed


def configure(**settings: Any) -> Config:
    """As the command line's key=value. A group takes a file's name, and other keys a value."""
    chosen = {
        group: settings.pop(group) for group in GROUPS if isinstance(settings.get(group), str)
    }
    data = yaml.safe_load((CONF / "config.yaml").read_text(encoding="utf-8"))
    names = {k: v for entry in data.pop("defaults")[1:] for k, v in entry.items()} | chosen
    del data["hydra"], data["resume"]

    layers: list[dict[str, Any]] = []
    for group in reversed(names):  # a later file may choose an earlier group's
        if names[group] is not None:
            layers[:0], overridden = _read(group, names[group])
            names |= overridden | chosen
            chosen = overridden | chosen
    for layer in layers:
        data = _merged(data, layer)
    return Config.parse(changed(data, settings))


def options(group: str) -> list[str]:
    return sorted(path.stem for path in CONF.glob(f"{group}/*.yaml"))


def _read(group: str, name: str) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """A file's content after that of the files it builds on, and its choices for other groups."""
    if name not in options(group):
        raise BadInput(f"{group} must be one of {', '.join(options(group))}, not {name}")
    text = (CONF / group / f"{name}.yaml").read_text(encoding="utf-8")
    content, layers, overridden = yaml.safe_load(text), [], {}
    for entry in content.pop("defaults", []):
        if isinstance(entry, str):
            layers, overridden = _read(group, entry)
        else:
            overridden |= {key.removeprefix("override /"): value for key, value in entry.items()}
    is_global = text.startswith("# @package _global_")
    return [*layers, content if is_global else {group: content}], overridden


def _merged(old: Any, new: Any) -> Any:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}
