"""What the training loop hands to its callbacks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field
from torch import Tensor

from flappy.config.schema import Config
from flappy.parsing.checked import Checked

Count = Annotated[int, Field(ge=0, le=2**63)]
Seconds = Annotated[float, Field(ge=0, le=1e12)]


@dataclass(frozen=True)
class Totals(Checked):
    generations: Count = 0
    seconds: Seconds = 0.0
    live_steps: Count = 0
    rollout_seconds: Seconds = 0.0


@dataclass(frozen=True)
class Record(Checked):
    """How a genome did on the first `courses` validation courses."""

    courses: Count
    score: float  # means
    steps: float
    survival: float
    proved: bool = False


class Champion(NamedTuple):
    genome: Tensor  # [D], on the CPU
    record: Record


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
    note: str  # for the progress display
    notices: tuple[str, ...]  # for the user to be told once
    measures: Mapping[str, float]  # the strategy's own, such as NEAT's species
    history_columns: Mapping[str, float]  # those of them that history.csv keeps
    snapshot: Snapshot

    @property
    def generation(self) -> int:
        return self.snapshot.totals.generations
