"""The errors that users see as one line."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DONE, FOUND_A_DEATH, BAD_INPUT, UNDECIDED, CRASHED = range(5)  # exit statuses


class BadInput(Exception):
    """A setting, file or request that can't be used. The message names the cause."""


class Unsupported(BadInput):
    """Something optional that this game doesn't offer, or not for these rules or this model."""


class BrokenContract(BadInput):
    """A user's code can't repeat, or mixes episodes, so that no engine could give true figures."""


class OwnCodeFailed(BadInput):
    """A user's code has raised, hung, or returned something that can't be used."""


class Notice(UserWarning):
    """Something that the user should know, though the work goes on. A command prints one line."""


def notify(news: str) -> None:
    warnings.warn(news, Notice, stacklevel=2)


@contextmanager
def blaming(culprit: Path | str) -> Iterator[None]:
    """Put a file's name, or some other words, in front of any refusal."""
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{culprit}: {error}") from None
