"""The YAML files that Hydra composes: a user's own first, and then those in conf/."""

import io
import os
import re
from pathlib import Path
from typing import Any

import yaml
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from flappy.errors import BadInput, blaming
from flappy.parsing.plain import flatten

GROUPS = ("game", "model", "algo", "experiment")
PYTHON_GAMES = {"gym", "function"}  # files that stand for a user's own game
RUN_DIR, SWEEP_DIR, SWEEP_SUBDIR = "hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir"
FOLDER_KEYS = (RUN_DIR, SWEEP_DIR, SWEEP_SUBDIR)
DIRECTION = "hydra.sweeper.direction"
PRIMARY = "flappy_defaults"  # conf/config.yaml; a host program may have a "config" of its own

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
_SUFFIXES = (".yaml", ".yml")
_OURS = ".ours"  # after a name: our file, even if the user has one of that name
LOOKED_FOR: dict[Path, bytes | None] = {}  # by Hydra, each with its content then


def user_folder(config_dir: str | os.PathLike | None) -> Path | None:
    if config_dir is None:
        return None
    if not (folder := Path(os.path.expanduser(config_dir))).is_dir():
        raise BadInput(f"the config folder {config_dir}: no such folder")
    return folder


def options(group: str, config_dir: Path | None = None) -> dict[str, Path]:
    """A group's files by name."""
    folders = [CONF, *filter(None, [config_dir])]
    paths = (p for f in folders for suffix in _SUFFIXES[::-1] for p in f.glob(f"{group}/*{suffix}"))
    return dict(sorted({path.stem: path for path in paths}.items()))


def chooses_a_game(experiment: object, config_dir: Path | None) -> bool:
    """Whether this experiment's defaults, or those of one that it builds on, name a game."""
    path = options("experiment", config_dir).get(str(experiment))
    defaults = (_read(path)[1].get("defaults") or []) if path else []
    return any(
        chooses_a_game(entry, None if entry == experiment else config_dir)
        if isinstance(entry, str)
        else "/game" in str(entry)
        for entry in defaults
    )


def is_sweep_key(key: str) -> bool:
    """Whether it says how a sweep is made and launched, and nothing about a job."""

    return bool(re.fullmatch(r"hydra(\.mode|[./](launcher|sweeper)([./].*)?)", key))


def refuse_hydra_key(key: str) -> None:
    if is_sweep_key(key):
        raise BadInput(f"{key} is for `flappy train --multirun`")
    if re.match(r"hydra($|[./])", key) and key not in FOLDER_KEYS:
        raise BadInput(
            f"{key} has no effect here. Of Hydra's keys, {', '.join(FOLDER_KEYS)}, hydra.mode, "
            "and the launcher's and the sweeper's do"
        )


def check_direction(key: str, value: object) -> None:
    if key == DIRECTION and value != "maximize":
        raise BadInput(f"{key} must be maximize: a job's result is its champion's validation score")


class Files(ConfigSource):
    """Reads YAML for Hydra: the user's folder first, and with `# @package` on any line."""

    @staticmethod
    def scheme() -> str:
        return "flappy"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return any((folder / config_path).is_dir() for folder in self._folders())

    def is_config(self, config_path: str) -> bool:
        return self._find(config_path) is not None

    def load_config(self, config_path: str) -> ConfigResult:
        path, group = self._find(config_path), config_path.split("/")[0]
        assert path
        with blaming(path):
            text, content = _read(path)
            if isinstance(defaults := content.get("defaults"), list):
                # A file that replaces one of ours may build on it.
                own = path.stem if path.stem in options(group) else None
                content["defaults"] = [f"{d}{_OURS}" if d == own else d for d in defaults]
                for group_name in re.findall(r"hydra/[\w/]+", str(defaults)):
                    if not is_sweep_key(group_name):
                        refuse_hydra_key(group_name)
            for key, value in content.items():
                if "." in str(key):
                    raise BadInput(f"write {key} in a file as {key.replace('.', ': {', 1)}: ...}}")
                if key in GROUPS and isinstance(value, str):
                    raise BadInput(f"a file chooses with `defaults: [override /{key}: {value}]`")
            for key, value in flatten(content).items():
                check_direction(key, value)
                if not is_sweep_key(key):
                    refuse_hydra_key(key)
            config = OmegaConf.create(content)
        header = re.search(r"^#\s*@package\s+(\S+)", text, re.MULTILINE)
        whole_config = group == "experiment" or group in content
        package = header[1] if header else "_global_" if whole_config else None
        return ConfigResult(self.provider, self.full_path(), config, {"package": package})

    def list(self, config_path: str, results_filter: Any) -> list[str]:
        return [*options(config_path, self._folders()[0])]

    def _folders(self) -> tuple[Path, ...]:
        return (Path(self.path), CONF) if self.path else (CONF,)

    def _find(self, config_path: str) -> Path | None:
        name = CONF / "config" if config_path == PRIMARY else re.sub(r"\.ya?ml$", "", config_path)
        folders = [CONF] if config_path.endswith(_OURS) else self._folders()
        name = str(name).removesuffix(_OURS)
        paths = (folder / f"{name}{suffix}" for folder in folders for suffix in _SUFFIXES)
        for path in paths:
            if LOOKED_FOR.setdefault(path, content_of(path)) is not None:
                return path
        return None


def content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return b""  # `_read` says what is wrong with it


def _read(path: Path) -> tuple[str, dict]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        content = OmegaConf.to_container(OmegaConf.load(io.StringIO(text)))
    except UnicodeDecodeError:
        raise BadInput("it is not UTF-8 text; save it as UTF-8") from None
    except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:
        raise BadInput(" ".join(str(error).replace('in "<file>", ', "in ").split())) from None
    if not isinstance(content, dict):
        raise BadInput("it should hold lines such as `generations: 7`, not a list")
    return text, content
