"""Mistakes that a game makes late in an episode, after `check_game` has stopped looking."""

import torch
from torch import Tensor

from flappy.games import ALIVE, WON, Game, State, mistakes

_NEVER = 2**31 - 1


class Watchdog:
    """Notes a mistake as it happens, and raises at the next `check`, so that a GPU needn't wait."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._first_bad_step: Tensor | None = None

    def observe(self, state: State) -> Tensor:
        """The game's `observe`, in which the living must have only finite values."""
        seen = self._game.observe(state)
        if not (seen.is_cpu and seen.sum().isfinite()):
            bad = ~seen.flatten(2).isfinite().all(2) & (state.cause == ALIVE)
            step = torch.where(bad, state.steps, _NEVER).min()
            if self._first_bad_step is None:
                self._first_bad_step = step
            self._first_bad_step.clamp_(max=step)
        return seen

    def check(self, state: State) -> None:
        if self._first_bad_step is not None and (step := int(self._first_bad_step)) < _NEVER:
            raise mistakes.not_finite(self._game, state, step)
        unknown = (state.cause < WON) | (state.cause > len(self._game.causes))
        if unknown.any():
            when, first = state.steps[unknown].min(0)
            raise mistakes.unknown_cause(self._game, int(state.cause[unknown][first]), int(when))
