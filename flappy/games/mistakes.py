"""The words for a game's mistakes, which are the same whichever engine notices them."""

from flappy.errors import BadInput
from flappy.games import Game, Outcome, State


def not_finite(game: Game, state: State, step: int) -> BadInput:
    fields = [key for key, value in state.tensors().items() if not value.isfinite().all()]
    source = f", and `step` has put one in `{fields[0]}`" if fields else ""
    return BadInput(f"{game.name}'s `observe` gave NaN or infinity after step {step}{source}")


def unknown_cause(game: Game, cause: int, step: int) -> BadInput:
    return BadInput(
        f"{game.name}'s `step` gave the cause {cause} at step {step}; "
        f"it must be ALIVE, WON, or from 1 to {len(game.causes)}, the length of `causes`"
    )


def check_scores(game: Game, outcome: Outcome) -> None:
    if outcome.score.is_floating_point() and not (finite := outcome.score.isfinite()).all():
        step = int(outcome.steps[~finite].min())
        raise BadInput(f"{game.name}'s `outcome` gave a score of NaN or infinity at step {step}")
