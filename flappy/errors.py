"""The errors that users see as one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class BadInput(Exception):
    """A setting, file or request that can't be used. The message names the cause."""


class Unsupported(BadInput):
    """Something optional that this game doesn't offer, or not for these rules or this model."""


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file's name in front of any refusal."""
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{path}: {error}") from None
