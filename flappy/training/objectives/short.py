"""`short_steps`: training on the start of each episode, for as long as that picks good players.

How well a walker walks shows in its first steps, and they cost far less than the whole. But a game
may pay only at its end. So now and then a generation plays both lengths, to compare them.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from flappy.training.objectives.objective import Scored
from flappy.training.objectives.play import Play

_COMPARED_EVERY = (8, 32)  # generations, while it plays whole episodes, and short ones


class ShortPlay(Play):
    _is_enough = False

    def score(self, genomes: Tensor, generation: int, favourite: int | None = None) -> Scored:
        config, every = self.config, _COMPARED_EVERY[self._is_enough]
        due = generation.bit_count() == 1 or generation % every == 0
        if not (due or self._is_enough):
            return super().score(genomes, generation, favourite)
        scored = self.played(genomes, generation, favourite, config.short_steps)
        fitness = scored.fitness.cpu().numpy()
        cut_off = scored.outcome.steps.amax(1).cpu().numpy() == config.short_steps
        if cut_off.any() and (due or _most_tie(fitness)):
            whole = self.played(genomes, generation, favourite, config.training_steps)
            self._is_enough = _picks_well(fitness, whole.fitness.cpu().numpy(), cut_off)
            scored = (scored if self._is_enough else whole)._replace(
                live_steps=scored.live_steps + whole.live_steps,
                rollout_seconds=scored.rollout_seconds + whole.rollout_seconds,
            )
        news = f"training on the first {config.short_steps:,} steps"
        self.note = news if self._is_enough else self._first_note()
        self.plan_courses(scored.outcome, generation)
        return scored

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"short": self._is_enough}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._is_enough = state.get("short") is True


def _most_tie(fitness: np.ndarray) -> bool:
    return bool(np.mean(fitness == fitness.max()) > 0.5)


def _picks_well(short: np.ndarray, whole: np.ndarray, cut_off: np.ndarray) -> bool:
    """Of those who were cut off, take the best quarter by whole episodes. Did they lead early?"""
    rows = np.flatnonzero(cut_off)
    best = short[rows[np.argsort(-whole[rows], kind="stable")[: math.ceil(len(rows) / 4)]], None]
    return bool(np.mean(short > best) + np.mean(short == best) / 2 < 0.5) and not _most_tie(short)
