"""Finding, making and locking run folders."""

import fcntl
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from flappy.errors import BadInput
from flappy.runs import dashboard, files, history
from flappy.runs.checkpoints import CHAMPION, LAST

OUTPUTS = Path("outputs")
SUMMARY, CONFIG = "summary.json", "config.yaml"


def expand(path: str) -> Path:
    return Path(os.path.expanduser(path))


def find_champion(run: str | None) -> Path:
    """The checkpoint that RUN means: a file, a run folder, or if left out, the newest run."""
    if run is None:
        champions = list(OUTPUTS.rglob(CHAMPION))
        if not champions:
            raise BadInput(f"no run in {OUTPUTS}/ yet: train one first, or name one")
        return max(champions, key=lambda path: path.stat().st_mtime_ns)
    path = expand(run)
    return path / CHAMPION if path.is_dir() else path


def find_last(run: str) -> Path:
    """The checkpoint that `resume=RUN` means."""
    path = expand(run)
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


def check_unused(
    folder: Path, advice: str = "go on with resume=, or choose another folder"
) -> None:
    """Refuse a folder in which a run would overwrite something."""
    for pattern in (LAST, CHAMPION, history.FILE, SUMMARY, CONFIG, dashboard.PATTERN):
        for path in folder.glob(pattern):
            raise BadInput(f"{folder} already holds {path.name}: {advice}")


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
