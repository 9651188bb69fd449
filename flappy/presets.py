"""The files in conf/ as plain data, for callers that have no command line and so no Hydra."""

import os
from typing import Any

import yaml

from flappy.config import Config
from flappy.errors import BadInput
from flappy.settings import CONF, GROUPS, changed, options


def configure(config_dir: str | os.PathLike | None = None, **settings: Any) -> Config:
    """As the command line's key=value. A group takes a file's name, or a dict of its values."""
    chosen = {key: settings.pop(key) for key in GROUPS if isinstance(settings.get(key), str)}
    data = yaml.safe_load((CONF / "config.yaml").read_text(encoding="utf-8"))
    defaults = {group: name for entry in data.pop("defaults")[1:] for group, name in entry.items()}
    del data["hydra"], data["resume"]

    layers: list[dict[str, Any]] = []
    for group in reversed(defaults):  # a later file may choose an earlier group's
        if name := chosen.get(group, defaults[group]):
            layers[:0], overridden = _read(group, name, config_dir)
            chosen = overridden | chosen
    for layer in layers:
        data = _merged(data, layer)
    plain = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in settings.items()}
    return Config.parse(changed(data, plain))


def _read(
    group: str, name: str, config_dir: str | os.PathLike | None
) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """A file's content after that of the files it builds on, and its choices for other groups."""
    known = options(group, config_dir)
    if name not in known:
        raise BadInput(f"{group} must be one of {', '.join(known)}, not {name}")
    text = known[name].read_text(encoding="utf-8-sig")
    content = yaml.safe_load(text) or {}
    layers: list[dict[str, Any]] = []
    overridden: dict[str, str] = {}
    for entry in content.pop("defaults", []):
        if isinstance(entry, dict):
            overridden |= {key.removeprefix("override /"): value for key, value in entry.items()}
        elif entry != "_self_":
            more, choices = _read(group, entry, config_dir)
            layers, overridden = layers + more, overridden | choices
    is_global = text.startswith("# @package _global_")
    return [*layers, content if is_global else {group: content}], overridden


def _merged(old: Any, new: Any) -> Any:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}
