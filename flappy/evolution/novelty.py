"""Novelty search: select for doing what no one has done before, and never mind the score.

From Lehman and Stanley (2011), "Abandoning Objectives: Evolution Through the Search for Novelty
Alone". With a player's measures m, and the k nearest behaviours b that are remembered:

    (1)  novelty = the mean of ‖m − b‖
    (2)  m is remembered if its novelty is above a threshold

That takes the place of fitness, in any algorithm. Here each measure counts as a share of its range,
and the threshold is the width of one of the archive's cells.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.errors import BadInput
from flappy.evolution.archive import Archive

_GROWTH = 8


class Novelty:
    """The behaviours are in k-d trees, each several times the size of the next.

    New ones are merged into the small trees often and into the large ones seldom, so a generation
    costs about the same however many there are.
    """

    def __init__(self, archive: Archive, neighbours: int) -> None:
        self._archive, self._neighbours = archive, neighbours
        self._threshold = archive.cells.count ** (-1 / len(archive.ranges))
        self._trees: list[Any] = []

    def of(self, measures: Tensor) -> Tensor:
        """From a generation's measures [P, M], their novelty [P]."""
        points = self._archive.scaled(measures).clamp(0, 1).cpu().numpy()
        if self._archive.is_settling or not self._trees:  # then they have only each other
            self._trees = []
            self._remember(points)
            return torch.from_numpy(self._distance(points)).to(measures)
        novelty = self._distance(points)  # (1)
        self._remember(points[novelty > self._threshold])  # (2)
        return torch.from_numpy(novelty).to(measures)

    def _distance(self, points: np.ndarray) -> np.ndarray:
        nearest = range(1, 1 + min(self._neighbours, sum(tree.n for tree in self._trees)))
        distances = np.hstack([tree.query(points, nearest)[0] for tree in self._trees])
        return np.sort(distances)[:, : len(nearest)].mean(1)

    def _remember(self, points: np.ndarray) -> None:
        from scipy.spatial import KDTree  # slow to import

        trees = list(self._trees)
        while trees and trees[-1].n < _GROWTH * len(points):
            points = np.vstack([trees.pop().data, points])
        self._trees = [*trees, KDTree(points)] if len(points) else trees

    def state_dict(self) -> dict[str, Any]:
        parts = [np.zeros((0, len(self._archive.ranges))), *(tree.data for tree in self._trees)]
        return {"behaviours": lambda: torch.from_numpy(np.vstack(parts))}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        points = state.get("behaviours")
        if not isinstance(points, Tensor) or points.shape[1:] != (len(self._archive.ranges),):
            raise BadInput("its behaviours are damaged")
        self._remember(points.double().numpy())
