"""A stored run's archive."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from flappy.config.schema import Config
from flappy.errors import BadInput, blaming, notify
from flappy.evolution.archive import Archive
from flappy.runs import checkpoints
from flappy.runs.listing import CHAMPION, LAST
from flappy.system.text import counted, number, percent
from flappy.system.torch_state import standard_torch

_MOST_ACROSS, _VORONOI_ACROSS = 200, 40  # squares of a map


@dataclass(frozen=True, repr=False)
class Elites:
    """The N elites, in the order in which their cells were first filled."""

    config: Config
    archive: Archive

    @staticmethod
    def beside(checkpoint: Path) -> "Elites":
        """From the last.pt of this checkpoint's run."""
        last = checkpoint.with_name(LAST) if checkpoint.name == CHAMPION else checkpoint
        snapshot = checkpoints.load_last(last).snapshot
        with blaming(last):
            if not snapshot.config.archive.measures:
                raise BadInput("the run has no archive; archive.measures gives a run one")
            archive = snapshot.config.new_archive(torch.device("cpu"))
            archive.load_state_dict(snapshot.strategy)
            if not archive:
                raise BadInput("its archive is still empty")
        return Elites(snapshot.config.portable(), archive)

    @property
    def measures(self) -> Tensor:
        """[N, M], as they were in training."""
        return self.archive.column("measures").cpu()

    @property
    def fitness(self) -> Tensor:
        """[N]."""
        return self.archive.column("fitness").cpu()

    @property
    def coverage(self) -> float:
        return self.archive.coverage

    @property
    def qd_score(self) -> float:
        return self.archive.qd_score

    def __len__(self) -> int:
        return len(self.archive)

    def __repr__(self) -> str:
        return f"{counted(len(self), 'elite')}, with {figures(self.coverage, self.qd_score)}"

    def genome(self, index: int) -> Tensor:
        if not -len(self) <= index < len(self):
            raise BadInput(
                f"the archive has {len(self):,} elites, so there is none numbered {index}"
            )
        return self.archive.column("genome", torch.tensor([int(index)]))[0]

    @standard_torch()
    def module(self, index: int) -> nn.Module:
        """Elite number `index` as a plain module."""
        return self.config.module(self.genome(index))

    def at(self, measures: Any) -> int:
        """The number of the elite in these measures' cell; or, with a note, of the nearest."""
        names, measures = self.config.archive.measures, np.ravel(measures).astype(float).tolist()
        if len(measures) != len(names) or not np.isfinite(measures).all():
            raise BadInput(f"a cell is named by a number for each measure: {','.join(names)}")
        index, is_there = self.archive.nearest(measures)
        if not is_there:
            notify(f"that cell is empty; the nearest elite has {self.described(index)}")
        return index

    def described(self, index: int) -> str:
        values = self.archive.column("measures", torch.tensor([index]))[0].tolist()
        pairs = zip(self.config.archive.measures[:4], values, strict=False)
        return ", ".join(f"{name} {value:.3g}" for name, value in pairs)

    def flat_map(self, most_across: int = _MOST_ACROSS) -> np.ndarray:
        """The fittest elite's number, or -1, in each square over the first two measures: [x, y]."""
        if not self.config.archive.grid and len(self.archive.ranges) == 2:
            return self._voronoi_map(most_across)
        grid = self.config.archive.grid or (_VORONOI_ACROSS,) * 2
        sides = np.minimum([*grid, 1][:2], most_across)
        points = self.archive.scaled(self.archive.column("measures")).cpu().numpy()[:, :2]
        squares = np.clip(points * sides, 0, sides - 1).astype(int)
        order, best = self.fitness.numpy().argsort(kind="stable"), np.full(sides, -1)
        np.maximum.at(best, tuple(squares[order].T), np.arange(len(order)))
        return np.where(best < 0, -1, order[best])

    def _voronoi_map(self, across: int) -> np.ndarray:
        """Each square has the elite of the cell that its middle lies in."""
        archive, middles = self.archive, (torch.arange(across).double() + 0.5) / across
        numbers = np.full(archive.cells.count, -1)
        numbers[archive.filled.cpu()] = np.arange(len(self))
        return numbers[archive.cells.of(torch.cartesian_prod(middles, middles)).view(across, -1)]


def is_of_a_run(checkpoint: Path) -> bool:
    """False for a milestone or a champion by itself, which holds no archive."""
    return checkpoint.name in (CHAMPION, LAST) and checkpoint.with_name(LAST).exists()


def figures(coverage: float, qd_score: float) -> str:
    return f"coverage {percent(coverage)} and QD score {number(qd_score)}"
