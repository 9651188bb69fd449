"""The archive: the best player that has been found for each kind of behaviour.

Filling one is called *quality diversity* (QD). A behaviour is a few *measures*, such as where a
robot ends up. Their ranges are cut into *cells*, and each cell keeps its fittest, its *elite*.

    coverage  the share of the cells that have an elite
    QD score  the sum over the elites of how far their fitness is above a floor
"""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import BeforeValidator, Field, FiniteFloat
from torch import Tensor

from flappy.errors import BadInput, OwnCodeFailed
from flappy.evolution.cells import Grid, Voronoi
from flappy.evolution.ledger import Ledger
from flappy.games import Outcome
from flappy.parsing.checked import Checked, parse

SETTLING = 10  # generations, from which any ranges and floor that were not given are found
_PADDING = 0.1  # of a range that is found, at each end
_USUAL_CELLS = {1: (100,), 2: (100, 100), 3: (20, 20, 20)}
_USUAL_VORONOI = 10_000

Number = Annotated[float, Field(ge=-1e30, le=1e30)]
Range = tuple[Number, Number]


def _as_a_list(depth: int) -> BeforeValidator:
    """Read 20 as [20], or at a depth of 2, [0, 1] as [[0, 1]]."""

    def wrapped(value: Any) -> Any:
        first = value[0] if depth == 2 and isinstance(value, list) and value else value
        return [value] if isinstance(first, int | float) else value

    return BeforeValidator(wrapped)


@dataclass(frozen=True, kw_only=True)
class ArchiveSettings(Checked):
    """conf/config.yaml explains each value."""

    measures: Annotated[tuple[str, ...], Field(max_length=1000)] = ()
    cells: Annotated[tuple[Annotated[int, Field(ge=1, le=10**12)], ...] | None, _as_a_list(1)] = (
        None
    )
    ranges: Annotated[tuple[Range | None, ...] | None, _as_a_list(2)] = None
    floor: Number | None = None
    test_courses: Annotated[int, Field(ge=1, le=1_000_000)] = 8

    def check(self) -> None:
        if not (count := len(self.measures)):
            return
        if len(set(self.measures)) < count:
            raise BadInput(f"archive.measures names one twice: {', '.join(self.measures)}")
        if self.ranges is not None and len(self.ranges) != count:
            raise BadInput(f"archive.ranges needs a [low, high] for each of {count} measures")
        for name, ends in zip(self.measures, self.ranges or (), strict=False):
            if ends and ends[0] >= ends[1]:
                raise BadInput(f"archive.ranges is empty for {name}: {ends[0]:g} to {ends[1]:g}")
        if self.cells is not None and len(self.cells) not in (1, count):
            raise BadInput(f"archive.cells needs a number for each of {count} measures, or a total")

    @property
    def cell_count(self) -> int:
        return math.prod(self._cells)

    @property
    def grid(self) -> tuple[int, ...] | None:
        """Its sides; or None for Voronoi cells."""
        return self._cells if len(self._cells) == len(self.measures) <= 3 else None

    @property
    def _cells(self) -> tuple[int, ...]:
        return self.cells or _USUAL_CELLS.get(len(self.measures), (_USUAL_VORONOI,))

    def chosen_from(self, outcome: Outcome) -> list[Tensor]:
        facts = {"score": outcome.score, "steps": outcome.steps, **outcome.counters}
        if unknown := [name for name in self.measures if name not in facts]:
            known = ", ".join(facts)
            raise BadInput(f"archive.measures has {unknown[0]}, but the game keeps only {known}")
        return [facts[name].double() for name in self.measures]

    def measured(self, outcome: Outcome) -> Tensor:
        """Each individual's measures, as means over its episodes: float64 [P, M]."""
        values = torch.stack(self.chosen_from(outcome), -1)
        means = values.cumsum(1)[:, -1] / values.shape[1]  # summed in one fixed order
        if not (finite := means.isfinite().all(0)).all():
            name = self.measures[int(finite.byte().argmin())]
            raise OwnCodeFailed(
                f"the measure {name} is NaN, infinite or missing, and so in no cell"
            )
        return means


class Archive:
    def __init__(self, settings: ArchiveSettings, size: int, device: torch.device) -> None:
        """For genomes of this size."""
        self.settings, self._size, self._device, count = (
            settings,
            size,
            device,
            len(settings.measures),
        )
        self.cells: Grid | Voronoi = (
            Grid(settings.grid, device) if settings.grid else Voronoi(settings.cell_count, count)
        )
        given = [ends or (math.inf, -math.inf) for ends in settings.ranges or [None] * count]
        self.ranges = torch.tensor(given, dtype=torch.float64, device=device)  # [M, 2]
        self._is_open = self.ranges[:, 0].isinf()
        self.floor, self.generations = settings.floor or 0.0, 0
        self.empty()

    def empty(self) -> None:
        like = self.ranges.new_empty
        genomes = like(0, self._size, dtype=torch.float32)
        self._elites = Ledger(
            self.cells.count, genome=genomes, fitness=like(0), measures=like(0, len(self.ranges))
        )
        self._total = 0.0  # the QD score

    def blank(self) -> "Archive":
        """An empty one with the same cells and floor."""
        (other := copy.copy(self)).empty()
        return other

    def __len__(self) -> int:
        return len(self._elites)

    @property
    def coverage(self) -> float:
        return len(self) / self.cells.count

    @property
    def qd_score(self) -> float:
        return self._total

    @property
    def is_settling(self) -> bool:
        """Whether the last generation may have moved the cells."""
        return self.generations <= SETTLING and bool(self._is_open.any())

    @property
    def filled(self) -> Tensor:
        """The cells [N] that have an elite, the oldest first. Elite i is the one in `filled[i]`."""
        return self._elites.cells

    def column(self, name: str, elites: Tensor | slice = slice(None)) -> Tensor:
        """The elites' `genome` [N, D], `fitness` [N] or `measures` [N, M]."""
        return self._elites.get(name, self.filled[elites])

    def fitness_in(self, cells: Tensor) -> Tensor:
        """−∞ for an empty one."""
        return self._elites.get("fitness", cells, empty=-math.inf)

    def scaled(self, measures: Tensor) -> Tensor:
        """0 at the low end of each range, and 1 at the high end."""
        low, high = self.ranges.T
        return (measures - low) / (high - low)

    def cell_of(self, measures: Tensor) -> Tensor:
        """A measure outside its range counts as at the nearer end."""
        return self.cells.of(self.scaled(measures).clamp(0, 1))

    def record(self, genomes: Tensor, fitness: Tensor, measures: Tensor) -> None:
        """Add a generation. The first few also find what the settings leave open."""
        self.generations += 1
        if self.generations <= SETTLING and self.settings.floor is None:
            drop = max(0, self.floor - float(fitness.nan_to_num(0, 0, 0).min()))
            self.floor, self._total = self.floor - drop, self._total + drop * len(self)
        if self.is_settling:
            self._widen(measures)
        self.add(genomes, fitness, measures)

    def _widen(self, measures: Tensor) -> None:
        low, high = measures.aminmax(dim=0)
        room = torch.where(high > low, _PADDING * (high - low), _PADDING * low.abs().clamp(min=1))
        low, high = self.ranges[:, 0].minimum(low - room), self.ranges[:, 1].maximum(high + room)
        self.ranges = torch.where(self._is_open[:, None], torch.stack([low, high], 1), self.ranges)
        elites = [self.column(name) for name in ("genome", "fitness", "measures")]
        self.empty()
        self.add(*elites)

    def add(self, genomes: Tensor, fitness: Tensor, measures: Tensor) -> None:
        """The fittest newcomer to each cell takes it, if it is empty or its elite is less fit."""
        cells = self.cell_of(measures)
        to_beat = self.fitness_in(cells)
        rows = ((fitness > to_beat) & fitness.isfinite()).nonzero()[:, 0]
        rows = rows[fitness[rows].argsort(descending=True, stable=True)]
        sorted_cells, order = cells[rows].sort(stable=True)
        rows = rows[order[sorted_cells.diff(prepend=cells.new_full((1,), -1)) > 0]]
        gains = fitness[rows].clamp(min=self.floor) - to_beat[rows].clamp(min=self.floor)
        self._total += float(np.sum(gains.cpu().numpy()))  # whatever the thread count
        self._elites.put(
            cells[rows], genome=genomes[rows], fitness=fitness[rows], measures=measures[rows]
        )

    def nearest(self, measures: Sequence[float]) -> tuple[int, bool]:
        """The elite in the cell of these measures, or else the nearest one; and which it is."""
        wanted = self.ranges.new_tensor([measures])
        if len(inside := (self.filled == self.cell_of(wanted)).nonzero()):
            return int(inside), True
        distances = (self.scaled(self.column("measures")) - self.scaled(wanted)).norm(dim=1)
        return int(distances.argmin()), False

    def state_dict(self) -> dict[str, Any]:
        facts = {"total": self._total, "floor": self.floor, "generations": self.generations}
        ranges = self.ranges.tolist() if self.generations else None
        return {"elites": self._elites.promise(), "archive": facts | {"ranges": ranges}}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        facts = parse(_Facts, state.get("archive"), "archive")
        self._elites.load(state.get("elites"))
        self._total, self.floor, self.generations = facts.total, facts.floor, facts.generations
        if facts.ranges is not None:
            ranges = self.ranges.new_tensor(facts.ranges)
            if ranges.shape != self.ranges.shape or (ranges.diff() <= 0).any():
                raise BadInput("its archive's ranges are damaged")
            self.ranges = ranges


@dataclass(frozen=True)
class _Facts(Checked):
    total: FiniteFloat
    floor: FiniteFloat
    generations: Annotated[int, Field(ge=0)]
    ranges: list[tuple[float, float]] | None
