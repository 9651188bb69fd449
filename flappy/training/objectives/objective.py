"""What an objective is: a source of fitness, and the judge of who is champion."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import Tensor

from flappy.evolution.selection import ranking
from flappy.runs.report import Champion
from flappy.system.seeds import checksum

_DEEPEST_LOOK = 512  # ranks


class Scored(NamedTuple):
    genomes: Tensor  # [P, D]
    scores: Tensor  # [P, E], in training
    survived: Tensor  # [P, E]
    fitness: Tensor  # [P]
    live_steps: int  # with the drills
    rollout_seconds: float
    favourite: int | None = None  # the strategy's own choice of a row

    def fittest(self, count: int, skip: Collection[int] = ()) -> dict[int, int]:
        """Find the best few distinct genomes, as rows by checksum. NaN never counts as good."""
        order = ranking(self.fitness)[:_DEEPEST_LOOK].tolist()
        fitness, rows = self.fitness.cpu().numpy(), dict[int, int]()
        for row in order if self.favourite is None else [self.favourite, *order]:
            if not np.isnan(fitness[row]) and (key := checksum(self.genomes[row])) not in skip:
                rows.setdefault(key, row)
            if len(rows) == count:
                break
        return rows

    def overlooked(self, count: int, to_beat: float, skip: Collection[int]) -> dict[int, int]:
        """The top scorer, likewise, if it outscores both `to_beat` and the `count` fittest."""
        scores = self.scores.cpu().numpy().mean(1, np.float64)
        top, fittest = int(scores.argmax()), ranking(self.fitness)[:count].cpu().numpy()
        if scores[top] <= max(to_beat, scores[fittest].max()):
            return {}
        return {} if (key := checksum(self.genomes[top])) in skip else {key: top}


class Objective(Protocol):
    note: str  # news for the progress display

    def score(self, genomes: Tensor, generation: int, favourite: int | None = None) -> Scored: ...

    def choose_champion(
        self, scored: Scored, champion: Champion | None, generation: int
    ) -> Champion | None:
        """The champion so far, or someone better from this generation."""

    def forget_who_was_tried(self) -> None:
        """Let anyone be a candidate again, since the target has changed."""

    def validate_anew(self, champion: Champion, quick: bool = False) -> Champion:
        """Measure it again, by the present rules and target. If nothing differs, it is returned."""

    def due(self, champion: Champion, generation: int) -> bool:
        """Whether this generation may bring a new champion."""

    def reached(self, champion: Champion) -> str | None:
        """The reason to stop, if this champion is one."""

    def findings(self, champion: Champion) -> "Findings":
        """What there is to say of the final champion, besides how it plays."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: Mapping[str, Any]) -> None: ...


class Findings(NamedTuple):
    summary: Mapping[str, Mapping[str, float]] = {}  # sections for summary.json
    lines: tuple[str, ...] = ()
