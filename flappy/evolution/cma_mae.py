"""CMA-MAE: emitters that climb toward whatever would improve the archive most.

From Fontaine and Nikolaidis (2023), "Covariance Matrix Adaptation MAP-Annealing". Each cell has a
threshold T, which begins at the archive's floor. For a player of fitness f in that cell:

    (1)  its emitter ranks it by f − T
    (2)  T ← (1 − α)ᵏ·T + (1 − (1 − α)ᵏ)·F      if k players beat T, with a mean fitness of F

So a search stays where fitness is high, until the thresholds there have caught up and drive it on.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from flappy.evolution.emitters import Emitters, EmitterStrategy
from flappy.evolution.ledger import Ledger
from flappy.evolution.strategy import ALGORITHMS, Search, Strategy
from flappy.games import Outcome
from flappy.parsing.checked import Share


@ALGORITHMS.register("cma_mae")
@dataclass(frozen=True)
class CmaMae(Emitters):
    learning_rate: Share  # α

    def strategy(self, search: Search) -> Strategy:
        return CmaMaeStrategy(self, search)


class CmaMaeStrategy(EmitterStrategy):
    def __init__(self, settings: CmaMae, search: Search) -> None:
        super().__init__(settings, search)
        assert search.archive is not None
        self._archive, none = (
            search.archive,
            torch.empty(0, dtype=torch.float64, device=search.device),
        )
        self._thresholds = Ledger(search.archive.cells.count, value=none)

    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        archive = self._archive
        cells = archive.cell_of(archive.settings.measured(outcome))
        gains = fitness - self._thresholds.get("value", cells, empty=archive.floor)  # (1)
        super().tell(gains, outcome)
        if archive.is_settling:  # its cells may still move
            return
        above = (gains > 0) & gains.isfinite()
        beaten, which, counts = cells[above].unique(return_inverse=True, return_counts=True)
        mean_gains = (
            gains.new_zeros(len(beaten)).index_put_((which,), gains[above], accumulate=True)
            / counts
        )
        rise = (1 - (1 - self.settings.learning_rate) ** counts.double()) * mean_gains
        self._thresholds.put(
            beaten, value=self._thresholds.get("value", beaten, archive.floor) + rise
        )  # (2)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"thresholds": self._thresholds.promise()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._thresholds.load(state.get("thresholds"))
