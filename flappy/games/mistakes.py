"""The words for a game's mistakes, which are the same whichever engine notices them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from flappy.checks.errors import BadInput
from flappy.checks.lines import failed_line
from flappy.games import Game, State


def not_finite(game: Game, state: State, step: int) -> BadInput:
    fields = [key for key, value in state.tensors().items() if not value.isfinite().all()]
    source = f", and `step` has put one in `{fields[0]}`" if fields else ""
    return BadInput(f"{game.name}'s `observe` gave NaN or infinity after step {step}{source}")


def unknown_cause(game: Game, cause: int, step: int) -> BadInput:
    return BadInput(
        f"{game.name}'s `step` gave the cause {cause} at step {step}; "
        f"it must be ALIVE, WON, or from 1 to {len(game.causes)}, the length of `causes`"
    )


@contextmanager
def naming_bad_indices() -> Iterator[None]:
    """Turn torch's complaint at an index or a whole-number divisor into a line that says where."""
    try:
        yield
    except (IndexError, RuntimeError) as error:
        said = str(error).partition("\n")[0]
        if said == "ZeroDivisionError":
            raise BadInput(f"{failed_line(error)} divides a whole number by zero") from error
        if not re.search(r"index.* out of (bounds|range)|Class values", said, re.IGNORECASE):
            raise
        raise BadInput(f"{failed_line(error)} has an index out of range: {said}") from error
