"""Finding, making and locking run folders."""

import itertools
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import filelock
import torch
import yaml

from flappy.config.schema import Config
from flappy.errors import BadInput
from flappy.parsing.plain import dump
from flappy.runs import checkpoints, history, milestones, pt_files
from flappy.runs.listing import CHAMPION, EVENTS, LAST, OUTPUTS, newest_first
from flappy.runs.report import Snapshot
from flappy.system import files

SUMMARY, CONFIG, GIF, HEAT_MAP = "summary.json", "config.yaml", "best.gif", "archive.png"
_RUN_FILES = (
    LAST,
    CHAMPION,
    history.FILE,
    history.TIMING,
    SUMMARY,
    CONFIG,
    GIF,
    HEAT_MAP,
    EVENTS,
    milestones.FOLDER,
)
_NOT_IN_A_NAME = re.compile(r'[/\\:*?"<>|\x00-\x1f\x7f-\x9f]|[. ]$')  # on Windows too


def expand(path: str) -> Path:
    return Path(os.path.expanduser(path))


def find(run: str) -> Path:
    """Find a run by its path, or by its name in outputs/."""
    path = expand(run)
    return OUTPUTS / path if not path.exists() and (OUTPUTS / path).exists() else path


def find_champion(run: str | None) -> Path:
    """The checkpoint that RUN means: a file, a run folder, or if left out, the newest run."""
    if run is None:
        if not (runs := newest_first()):
            raise BadInput(f"no run in {OUTPUTS}/ yet: train one first, or name one")
        return runs[0] / CHAMPION
    path = find(run)
    if not path.is_dir():
        if path.suffix.lower() == ".json" and path.exists():
            raise BadInput(f"{path} is no checkpoint; `flappy replay` shows a recording")
        return path
    if not (path / CHAMPION).exists():
        if (path / LAST).exists():
            hint = f"if the run has finished a generation, its champion is in {LAST}"
            raise BadInput(f"{path / CHAMPION}: no such file; {hint}")
        if inner := min(path.glob(f"*/{CHAMPION}"), default=None):
            raise BadInput(f"{path} holds several runs; name one, such as {inner.parent}")
    return path / CHAMPION


def find_last(run: str) -> Path:
    """The checkpoint that `resume=RUN` means."""
    path = find(run)
    if path.is_dir():
        return path / LAST
    if path.name == CHAMPION and path.exists() and path.with_name(LAST).exists():
        return path.with_name(LAST)
    return path


def new_folder(label: str) -> Path:
    """Make a folder in outputs/ that no other process can also get."""
    short = label.encode(errors="replace")[:200].decode(errors="ignore")
    stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{_NOT_IN_A_NAME.sub('_', short)}"
    make(OUTPUTS)
    for attempt in itertools.count(1):
        folder = OUTPUTS / (stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"can't make the folder {folder}: {error.strerror}") from None


def check_unused(folder: Path) -> None:
    """Refuse a folder in which a run would overwrite something."""
    if found := [path for pattern in _RUN_FILES for path in folder.glob(pattern)]:
        resume = ", or go on with resume=" if (folder / LAST).exists() else ""
        raise BadInput(f"{folder} already holds {found[0].name}: choose another folder{resume}")


def check_alone(checkpoint: Path) -> None:
    """Refuse to resume a renamed checkpoint unless it is alone in its folder."""
    for path in checkpoint.parent.iterdir():
        if path.name != checkpoint.name and not path.name.startswith("."):
            raise BadInput(
                f"{checkpoint} is not a run's {LAST}, and its folder already holds {path.name}: "
                "put it in a folder of its own"
            )


def write_config(folder: Path, config: Config) -> None:
    text = yaml.safe_dump(dump(config), sort_keys=False, allow_unicode=True)
    files.write(folder / CONFIG, text.encode())


def set_aside_edits(folder: Path, snapshot: Snapshot) -> dict[str, Path]:
    """Copy the files that differ from last.pt, since a resumed run writes them again."""
    copies = {}
    for path in (folder / CHAMPION, folder / CONFIG):
        if path.is_file() and not _agrees(path, snapshot):
            data = path.read_bytes()
            copies[path.name] = path.with_stem(f"{path.stem}_edited_{zlib.crc32(data):08x}")
            files.write(copies[path.name], data)
    return copies


def _agrees(path: Path, snapshot: Snapshot) -> bool:
    try:
        if path.name == CONFIG:
            return Config.parse(yaml.safe_load(path.read_bytes())) == snapshot.config
        config, player = checkpoints.champion_in(pt_files.load(path), path, check_rules=False)
    except (BadInput, yaml.YAMLError):
        return False
    champion = snapshot.champion
    same_weights = champion is not None and torch.equal(player.genomes[0], champion.genome)
    return same_weights and config == snapshot.config


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make and lock a folder for a new run."""
    make(folder)
    with locked(folder):
        check_unused(folder)
        yield


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock when a process dies."""
    try:
        lock = filelock.FileLock(folder / ".lock", thread_local=False).acquire(blocking=False)
    except filelock.Timeout:
        raise BadInput(f"{folder} is in use: another process is training in it") from None
    with lock:
        partial = f".*{files.PARTIAL}"
        for leftover in [*folder.glob(partial), *folder.glob(f"{milestones.FOLDER}/{partial}")]:
            leftover.unlink(missing_ok=True)
        yield
