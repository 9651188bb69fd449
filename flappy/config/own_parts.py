"""From a user's own functions, classes and files to the settings that stand for them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flappy.config.compose import Settings
from flappy.config.schema import OPERATORS
from flappy.plugins import labels
from flappy.plugins.loading import load_part

KINDS = ("fitness", *OPERATORS, "algo", "model")
_GROUPS = ("algo", "model")


def labelled(settings: Mapping[str, Any]) -> Settings:
    """Python's settings, with a label in the place of each function, class or module."""
    return {k: labels.offer(k, v) if k in KINDS and callable(v) else v for k, v in settings.items()}


def resolved(settings: Settings, config_dir: Path | None) -> Settings:
    """Run each file DIR/KIND/NAME.py that the settings themselves name as KIND=NAME."""
    settings = dict(settings)
    for kind in KINDS:
        if not isinstance(name := settings.get(kind), str):
            continue
        files = {path.stem: path for path in config_dir.glob(f"{kind}/*.py")} if config_dir else {}
        label = load_part(kind, files[name]) if name in files else name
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
