"""`short_steps`: training on the start of each episode, for as long as that picks good players.

How well a walker walks shows in its first steps, and they cost far less than the whole. But a game
may pay only at its end. So now and then a generation plays both lengths, to compare them.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from flappy.training.objectives.objective import Scored
from flappy.training.objectives.play import Play

_COMPARED_EVERY = 32  # generations, and at each power of two before that
_LEAST_SHARE = 0.5  # of the best quarter's lead over the mean, for the short game's best to have


class ShortPlay(Play):
    _is_enough = False

    def score(self, genomes: Tensor, generation: int, favourite: int | None = None) -> Scored:
        due = generation.bit_count() == 1 or generation % _COMPARED_EVERY == 0
        if not (due or self._is_enough):
            return super().score(genomes, generation, favourite)
        short = self.played(genomes, generation, favourite, self.config.short_steps)
        any_was_cut_off = int(short.outcome.steps.max()) == self.config.short_steps
        if any_was_cut_off and (due or _best_quarter_ties(short.fitness)):
            whole = self.played(genomes, generation, favourite, self.config.training_steps)
            self._is_enough = _picks_well(short.fitness, whole.fitness)
            short = (short if self._is_enough else whole)._replace(
                live_steps=short.live_steps + whole.live_steps,
                rollout_seconds=short.rollout_seconds + whole.rollout_seconds,
            )
        news = f"training on the first {self.config.short_steps:,} steps"
        self.note = news if self._is_enough else self._first_note()
        self.plan_courses(short.outcome, generation)
        return short

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"short": self._is_enough}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._is_enough = state.get("short") is True


def _best_quarter(fitness: Tensor) -> np.ndarray:
    return np.argsort(-fitness.cpu().numpy(), kind="stable")[: max(2, len(fitness) // 4)]


def _best_quarter_ties(fitness: Tensor) -> bool:
    return len(fitness[_best_quarter(fitness)].unique()) == 1


def _picks_well(short: Tensor, whole: Tensor) -> bool:
    values = whole.cpu().numpy()
    lead, most = (values[_best_quarter(by)].mean() - values.mean() for by in (short, whole))
    return bool(lead > _LEAST_SHARE * most) and not _best_quarter_ties(short)
