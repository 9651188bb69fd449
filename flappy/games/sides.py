"""Who plays which side in a game of two.

An individual is the first player on courses with even seeds, and the second on the others. A game
knows only its first and second player. These functions turn its tensors to the individual's view.
"""

from dataclasses import replace

import torch
from torch import Tensor

from flappy.games import Game, Outcome, State


def sides(game: Game) -> tuple[int, ...]:
    """The further axis that observations, logits and actions have if a class sets `players = 2`."""
    return (2,) if players(game) == 2 else ()


def players(game: Game) -> object:
    is_a_setting = "players" in game.__dataclass_fields__  # which may count anything
    return 1 if is_a_setting else getattr(game, "players", 1)


def plays_second(state: State) -> Tensor:
    """Bool [P, E]."""
    return (state.courses.seeds[state.course] & 1) == 1


def by_owner(state: State, values: Tensor) -> tuple[Tensor, Tensor]:
    """From the sides' values [P, E, 2, ...], the individual's and its opponent's; or back."""
    first, second = values.unbind(2)
    swapped = plays_second(state).view(*first.shape[:2], *[1] * (first.dim() - 2))
    return torch.where(swapped, second, first), torch.where(swapped, first, second)


def own(game: Game, state: State, values: Tensor) -> Tensor:
    """The individual's part of observations or actions, in any game."""
    return by_owner(state, values)[0] if sides(game) else values


def own_outcome(game: Game, state: State) -> Outcome:
    """The game's `outcome`. In a game of two, its score is the individual's lead."""
    outcome = game.outcome(state)
    if not sides(game):
        return outcome
    # 0 - x, since a draw must not become -0.0.
    return replace(
        outcome, score=torch.where(plays_second(state), 0 - outcome.score, outcome.score)
    )
