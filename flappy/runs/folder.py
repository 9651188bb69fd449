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

from flappy.config.jobs import check_resumable
from flappy.config.schema import Config
from flappy.errors import BadInput
from flappy.parsing.plain import dump
from flappy.runs import checkpoints, history, milestones, pt_files
from flappy.runs.listing import CHAMPION, EVENTS, LAST, OUTPUTS, newest_first
from flappy.runs.report import Snapshot
from flappy.system import files

SUMMARY, CONFIG, GIF = "summary.json", "config.yaml", "best.gif"


def expand(path: str) -> Path:
    return Path(os.path.expanduser(path))


def find(run: str) -> Path:
    """Find a run by its path, or by its name in outputs/."""
    path = expand(run)
    return OUTPUTS / path if not path.exists() and (OUTPUTS / path).exists() else path


def find_champion(run: str | None) -> Path:
    """The checkpoint that RUN means: a file, a run folder, or if left out, the newest run."""
    if run is None:
        for newest in newest_first():
            return newest / CHAMPION
        raise BadInput(f"no run in {OUTPUTS}/ yet: train one first, or name one")
    path = find(run)
    if not path.is_dir():
        if path.suffix.lower() == ".json" and path.exists():
            raise BadInput(f"{path} is no checkpoint; `flappy replay` shows a recording")
        return path
    if not (path / CHAMPION).exists():
        if (path / LAST).exists():
            hint = f"if the run has finished a generation, its champion is in {LAST}"
            raise BadInput(f"{path / CHAMPION}: no such file; {hint}")
        for inner in sorted(path.glob(f"*/{CHAMPION}")):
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
    safe = re.sub(r"[/\\\x00-\x1f\x7f-\x9f]", "_", label).encode(errors="replace")[:200]
    stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{safe.decode(errors='ignore')}"
    make(OUTPUTS)
    for attempt in itertools.count(1):
        folder = OUTPUTS / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    return folder


def make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"can't make the folder {folder}: {error.strerror}") from None


def check_unused(folder: Path) -> None:
    """Refuse a folder in which a run would overwrite something."""
    resume = ", or go on with resume=" if (folder / LAST).exists() else ""
    for pattern in (
        LAST,
        CHAMPION,
        history.FILE,
        SUMMARY,
        CONFIG,
        GIF,
        EVENTS,
        history.TIMING,
        milestones.FOLDER,
    ):
        for path in folder.glob(pattern):
            raise BadInput(f"{folder} already holds {path.name}: choose another folder{resume}")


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
    """Copy the files that the user has changed, since a resumed run writes them again."""
    copies = {}
    for name, is_own in [(CHAMPION, _is_own_champion), (CONFIG, _is_own_config)]:
        if not (path := folder / name).is_file():
            continue
        with suppress(BadInput, yaml.YAMLError):
            if is_own(path, snapshot):
                continue
        data = path.read_bytes()
        copies[name] = path.with_stem(f"{path.stem}_edited_{zlib.crc32(data):08x}")
        files.write(copies[name], data)
    return copies


def _is_own_champion(path: Path, snapshot: Snapshot) -> bool:
    """Whether it is the one in last.pt, or after a crash, a later one that the history knows."""
    if not pt_files.is_sealed(path.read_bytes()):
        return False
    content = pt_files.load(path)
    config, player = checkpoints.champion_in(content, path, check_rules=False)
    check_resumable(config, snapshot.config)
    if snapshot.champion and torch.equal(player.genomes[0], snapshot.champion.genome):
        return True
    past = history.read(path.parent)
    if not (snapshot.champion or len(past["generation"])):  # time ran out in the first generation
        return True
    own_score = float(f"{content['validation']['score']:.9g}")
    return own_score in past["champion_score"][past["generation"] > snapshot.totals.generations]


def _is_own_config(path: Path, snapshot: Snapshot) -> bool:
    return Config.parse(yaml.safe_load(path.read_bytes())) == snapshot.config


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
