"""Writing files so that a crash or a full disk leaves the old content."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from flappy.errors import BadInput

PARTIAL = ".flappy-partial"  # ends the name of a file that a killed process may leave behind


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"can't write {path}: {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes `path`'s place once it is whole and on the disk."""
    partial = path.parent / f".{path.name[:50]}.{os.getpid()}{PARTIAL}"
    with _writing(path):
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _move(partial, path)
        finally:
            with suppress(OSError):
                partial.unlink()


def _move(partial: Path, path: Path) -> None:
    """Windows refuses for as long as another program, such as a replay, is reading `path`."""
    for pause in (0.01, 0.1, 0.5, 1):
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(pause)
    partial.replace(path)


def check_destination(path: Path, *suffixes: str, mark: str = "", kind: str = "") -> None:
    """Refuse a bad path before long work. With a `mark`, only a file that holds it is replaced."""
    if path.suffix.lower() not in suffixes:
        raise BadInput(f"{path}: the name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise BadInput(f"can't write {path}: there is no folder {path.parent}")
    if mark and path.exists():
        content = path.read_bytes() if path.is_file() else b"?"
        if content and mark.encode() not in content:
            raise BadInput(f"{path} exists and is not {kind or mark}; choose another name")


def write(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


class Log:
    """A file that grows by whole records only."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _writing(path):
            self._file = path.open("ab", buffering=0)
        self.length = self._file.tell()

    def write(self, record: bytes) -> None:
        with _writing(self.path):
            try:
                written = 0
                while written < len(record):
                    written += self._file.write(record[written:])
            except OSError:
                self._file.truncate(self.length)
                raise
        self.length += len(record)

    def sync(self) -> None:
        with _writing(self.path):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def check_format(version: object, ours: int, kind: str) -> None:
    if type(version) is int and version > ours:
        raise BadInput(f"it has the newer format {version}, and this flappy reads {ours}; upgrade")
    if type(version) is not int or version != ours:
        raise BadInput(f"not a flappy {kind}")
