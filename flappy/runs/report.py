"""What the training loop hands to its listeners."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from torch import Tensor

from flappy.config import Config
from flappy.objectives.base import Scored
from flappy.objectives.champion import Champion
from flappy.settings import Between

_DIVERSITY_SAMPLE = 32  # individuals

Count = Annotated[int, Between(0, 2**63)]
Seconds = Annotated[float, Between(0, 1e12)]


@dataclass(frozen=True)
class Totals:
    generations: Count = 0
    seconds: Seconds = 0.0
    live_steps: Count = 0
    rollout_seconds: Seconds = 0.0


class Snapshot(NamedTuple):
    """Everything needed to resume. Later generations leave it unchanged."""

    config: Config
    totals: Totals
    champion: Champion | None
    strategy: Mapping[str, Any]
    objective: Mapping[str, Any]


class Statistics(NamedTuple):
    """A row of history.csv. It has no timings, so the same seed gives the same file."""

    best: float  # individuals' mean scores on the training courses
    mean: float
    worst: float
    best_fitness: float
    mean_fitness: float
    survival: float
    mutation_size: float
    diversity: float
    live_steps: int
    champion_score: float  # on validation courses
    champion_courses: int


@dataclass(frozen=True)
class Report:
    statistics: Statistics
    genomes: Tensor  # [P, D], as they played
    fitness: np.ndarray  # [P]
    steps_per_second: float
    new_champion: bool
    note: str
    snapshot: Snapshot

    @property
    def generation(self) -> int:
        return self.snapshot.totals.generations


def statistics(scored: Scored, mutation_size: float, champion: Champion) -> Statistics:
    """In numpy, whose sums don't depend on the thread count."""
    genomes, fitness = scored.genomes, scored.fitness
    scores = scored.scores.cpu().numpy().mean(1)
    values = fitness[fitness.isfinite()].cpu().numpy()
    sample = genomes[:: -(-len(genomes) // _DIVERSITY_SAMPLE)].cpu().numpy()
    return Statistics(
        best=float(scores.max()),
        mean=float(scores.mean()),
        worst=float(scores.min()),
        best_fitness=float(values.max()) if len(values) else np.nan,
        mean_fitness=float(values.mean()) if len(values) else np.nan,
        survival=float(scored.survived.cpu().numpy().mean()),
        mutation_size=mutation_size,
        diversity=float(sample.std(0).mean()),
        live_steps=scored.live_steps,
        champion_score=champion.record.score,
        champion_courses=champion.record.courses,
    )
