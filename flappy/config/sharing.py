"""A run's settings as others may see them: with no local folder, and as a command to type."""

import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from flappy.config import jobs
from flappy.config.compose import PATH_KEYS, Settings, compose, differences
from flappy.config.schema import Config
from flappy.config.yaml_files import PYTHON_GAMES, options
from flappy.errors import BadInput
from flappy.games.registry import LOADED, loaded_files
from flappy.gymnasium.environment import OWN
from flappy.parsing.plain import as_written, dump, flatten
from flappy.plugins.labels import is_label, plain_name
from flappy.plugins.loading import IMPORTED, texts
from flappy.system.text import for_the_shell

_A_PATH = re.compile(r"[/\\~]|\.\.?[/\\]|[A-Za-z]:[/\\]")
# Labels, what a game says of itself, and what changes no result.
_LEFT_OUT = re.compile(r"(game\.|algo\.)?name|game\.spaces\..*|resume|run_dir|threads|watch.*")
_MOST_ROUNDS = 8


def local_paths(settings: Mapping[str, Any]) -> Iterator[str]:
    for key, value in flatten(settings).items():
        names_a_file = key in (*PATH_KEYS, "run_dir")
        for text in texts(value):
            # The label of a `functools.partial` holds its arguments.
            parts = re.split("[=,()]", plain_name(text)) if is_label(text) else [text]
            yield from (part for part in parts if names_a_file or _A_PATH.match(part))


def last_names(paths: Iterable[str]) -> dict[str, str]:
    """For each path, as few of its last names as tell it from the others."""
    split = {path: PureWindowsPath(path).parts for path in paths}  # it knows both kinds of slash

    def ending(names: tuple[str, ...]) -> str:
        others, count = set(split.values()) - {names}, 1
        while count < len(names) and any(other[-count:] == names[-count:] for other in others):
            count += 1
        return "/".join(names[-count:]).lstrip("\\/")

    return {path: ending(names) for path, names in split.items()}


def without_folders(text: str, paths: Iterable[str]) -> str:
    """The text, with only the `last_names` of these paths."""
    for path, name in sorted(last_names(paths).items(), key=lambda pair: -len(pair[0])):
        text = text.replace(path, name) if name else text
    return text


def command_for(config: Config) -> str | None:
    """The `flappy train` that has these settings; None if no YAML files lead to them.

    It imports nothing that the config names, since that may come from a stranger's file.
    """
    if config.game.kind == "gym" and dump(config.game)["id"].startswith(OWN):
        return None  # only Python can pass an object
    folder = _config_dir(config)
    try:
        with warnings.catch_warnings(action="ignore"):
            settings = _fewest_settings(config, folder)
    except BadInput:
        return None
    paths, words = list(local_paths(dump(config))), ["flappy", "train"]
    parts = {k: v for k, v in settings.items() if is_label(v) and k != "game.code"}
    if folder or parts:
        words += ["--config-dir", folder.resolve().name if folder else "YOUR_FOLDER"]
    settings |= {key.removesuffix(".code"): label for key, label in parts.items()}
    for key, value in settings.items():
        if not key.endswith(".code"):
            words.append(without_folders(f"{key}={_typed(key, plain_name(value))}", paths))
    modules = [*(file.name for file in loaded_files()), *sorted(IMPORTED)]
    if config.game.kind == "function" and not modules:
        modules = ["YOUR_FILE.py"]
    for module in modules if config.game.kind in PYTHON_GAMES else ():
        words += ["--game-module", module]
    return for_the_shell(words)


def _config_dir(config: Config) -> Path | None:
    """The user's DIR, if their game has been loaded from DIR/game/."""
    own = type(config.game)
    files = (file.absolute() for (file, _), games in LOADED.items() if own in games.values())
    return next((file.parents[1] for file in files if file.parent.name == "game"), None)


def _fewest_settings(config: Config, folder: Path | None) -> Settings:
    """Add what differs from the defaults, round by round, since defaults follow other settings."""
    wanted = {k: v for k, v in flatten(dump(config)).items() if not _LEFT_OUT.fullmatch(k)}
    settings = {"game": _file_for("game", config.game, folder)}
    settings |= {k: v for k, v in wanted.items() if re.match(r"game\.(id$|code$|kwargs\.)", k)}
    for _ in range(_MOST_ROUNDS):
        job = jobs.fresh(settings, folder, composing=compose)
        missing = differences(dump(job.config), wanted)
        if job.config.model.kind != config.model.kind and not config.network.grows:  # NEAT sets it
            settings["model"] = _file_for("model", config.model, folder)
            settings |= {k: v for k, v in missing.items() if k == "model.code"}
        elif job.config.algo.name != config.algo.name and "algo" not in settings:
            settings["algo"] = _file_for("algo", config.algo, folder)
            settings |= {k: v for k, v in missing.items() if k == "algo.code"}
        elif missing:
            first = {k: v for k, v in missing.items() if k.startswith(("game.", "max_steps"))}
            settings |= first or missing
        else:
            return {key: value for key, value in settings.items() if key not in job.unused}
    raise BadInput("no settings give this config")


def _file_for(group: str, section: Any, folder: Path | None) -> str:
    """The file of its name, or else one of its kind."""
    known = options(group, folder)
    if section.kind in PYTHON_GAMES:
        return section.kind
    for name in (section.name, section.kind, *known):
        if name in known and compose({group: name}, folder).data[group]["kind"] == section.kind:
            return name
    raise BadInput(f"no file has {group}.kind={section.kind}")


def _typed(key: str, value: Any) -> str:
    """In Hydra's grammar, where a text that might be read as something else needs quotes."""
    if isinstance(value, list):
        return f"[{','.join(_typed(key, item) for item in value)}]"
    if not isinstance(value, str) or key in PATH_KEYS:
        return as_written(value)
    is_plain = re.fullmatch(r"(?!(true|false|null|inf|nan)$)[a-z_][\w:./-]*|\d+/\d+", value, re.I)
    return value if is_plain else json.dumps(value, ensure_ascii=False)
