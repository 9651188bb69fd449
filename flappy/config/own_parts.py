"""From a user's own functions, classes and files to the settings that stand for them."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flappy.config.compose import Settings
from flappy.config.sections import OPERATORS
from flappy.errors import BadInput
from flappy.games.registry import run_file
from flappy.plugins import labels

KINDS = ("fitness", *OPERATORS, "algo", "model")
_GROUPS = ("algo", "model")

NAMED_MODELS: dict[Path, None] = {}  # the files that a later command needs too


def labelled(settings: Mapping[str, Any]) -> Settings:
    """Python's settings, with a label in the place of each function, class or module."""
    return {k: labels.offer(k, v) if k in KINDS and callable(v) else v for k, v in settings.items()}


def resolved(settings: Settings, config_dir: Path | None) -> Settings:
    """Run each file DIR/KIND/NAME.py that the settings themselves name as KIND=NAME."""
    settings = dict(settings)
    for kind in (kind for kind in KINDS if isinstance(settings.get(kind), str)):
        name = settings[kind]
        files = {path.stem: path for path in config_dir.glob(f"{kind}/*.py")} if config_dir else {}
        label = load(kind, files[name]) if name in files else name
        if not labels.is_label(label):
            continue
        settings[kind] = label
        if kind in _GROUPS:  # a YAML file of the same name may hold its settings
            has_settings = name in files and files[name].with_suffix(".yaml").exists()
            settings |= {kind: name if has_settings else "own", f"{kind}.code": label}
            if kind == "algo":
                settings.setdefault("algo.name", labels.plain_name(label))
            if settings.get("resume"):
                del settings[kind]
    return settings


def load(kind: str, file: str | os.PathLike) -> str:
    """Run a user's file, and return the label of the function or class that it is there for."""
    path = Path(os.path.abspath(os.path.expanduser(file)))
    if path.suffix != ".py" or not path.is_file():
        raise BadInput(f"{file}: no such .py file")
    with labels.naming_failures(f"the {kind} {path.stem}"):
        module = run_file(path)
    defined = {
        name: value
        for name, value in vars(module).items()
        if callable(value) and not name.startswith("_")
    }
    names = (kind, path.stem.lower(), path.stem.lower().replace("_", ""))
    written = {k: v for k, v in defined.items() if inspect.getmodule(v) is module}
    chosen = (
        [defined[kind]]
        if kind in defined
        else [v for k, v in written.items() if k.lower() in names]
    )
    chosen = chosen or list(written.values())
    if len(chosen) != 1:
        raise BadInput(f"{file} must define one function or class, or one that is named {kind}")
    if kind == "model":
        NAMED_MODELS[path] = None
    return labels.offer(kind, chosen[0], path.stem)
