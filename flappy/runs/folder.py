"""Finding, making and locking run folders."""

import fcntl
import itertools
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from flappy import files
from flappy.errors import BadInput
from flappy.runs import archive, dashboard, history
from flappy.runs.checkpoints import CHAMPION, FOREIGN_BRAIN, LAST

OUTPUTS = Path("outputs")
SUMMARY, CONFIG, GIF = "summary.json", "config.yaml", "best.gif"


def expand(path: str) -> Path:
    return Path(os.path.expanduser(path))


def find(run: str) -> Path:
    """A path, or a name in outputs/, as the menu and comparisons show it."""
    path = expand(run)
    return OUTPUTS / path if not path.exists() and (OUTPUTS / path).exists() else path


def find_champion(run: str | None) -> Path:
    """The checkpoint that RUN means: a file, a run folder, or if left out, the newest run."""
    if run is None:
        champions = list(OUTPUTS.rglob(CHAMPION))
        if not champions:
            raise BadInput(f"no run in {OUTPUTS}/ yet: train one first, or name one")
        return max(champions, key=lambda path: path.stat().st_mtime_ns)
    path = find(run)
    if not path.is_dir():
        if path.suffix.lower() == ".json" and path.exists():
            raise BadInput(f"{path} is no checkpoint; `flappy replay` shows a recording")
        return path
    if not (path / CHAMPION).exists():
        if (path / FOREIGN_BRAIN).exists():
            return path / FOREIGN_BRAIN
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
    for pattern in (LAST, CHAMPION, history.FILE, SUMMARY, CONFIG, GIF, dashboard.PATTERN):
        for path in folder.glob(pattern):
            raise BadInput(f"{folder} already holds {path.name}: choose another folder{resume}")


def check_alone(checkpoint: Path) -> None:
    """A renamed checkpoint may make a run of its folder only if that holds nothing else."""
    for path in checkpoint.parent.iterdir():
        if path.name != checkpoint.name and not path.name.startswith("."):
            raise BadInput(
                f"{checkpoint} is not a run's {LAST}, and its folder already holds {path.name}: "
                "put it in a folder of its own"
            )


def set_aside_edited_champion(folder: Path) -> Path | None:
    """A resumed run writes champion.pt again, so one that the user has saved over gets a copy."""
    path = folder / CHAMPION
    if not path.is_file() or archive.is_sealed(data := path.read_bytes()):
        return None
    copy = folder / f"champion_edited_{zlib.crc32(data):08x}.pt"
    files.write(copy, data)
    return copy


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make and lock a folder for a new run."""
    check_unused(folder)
    make(folder)
    with locked(folder):
        check_unused(folder)
        yield


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock when a process dies."""
    descriptor = os.open(folder / ".lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"{folder} is in use: another process is training in it") from None
        for leftover in folder.glob(f".*{files.PARTIAL}"):
            leftover.unlink(missing_ok=True)
        yield
    finally:
        os.close(descriptor)
