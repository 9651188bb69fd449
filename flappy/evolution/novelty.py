"""Novelty search: select for doing what no one has done before, and never mind the score.

From Lehman and Stanley (2011), "Abandoning Objectives: Evolution Through the Search for Novelty
Alone". With a player's measures m, and the k nearest behaviours c that earlier generations found:

    (1)  novelty = the mean of ‖m − c‖

That takes the place of fitness, in any algorithm. Unlike the paper, a behaviour is remembered as
the centre of its cell in the archive, so no threshold has to decide which are worth remembering.
Each measure counts as a share of its range.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.evolution.archive import Archive

_GROWTH = 8


class Novelty:
    """The centres are in k-d trees, each several times the size of the next.

    New ones are merged into the small trees often and into the large ones seldom, so a generation
    costs about the same however many there are.
    """

    def __init__(self, archive: Archive, neighbours: int) -> None:
        self._archive, self._neighbours = archive, neighbours
        self._trees: list[Any] = []

    def of(self, measures: Tensor) -> Tensor:
        """From measures [P, M] that are not in the archive yet, their novelty [P]."""
        archive = self._archive
        if not archive:  # then they have only each other
            return (measures - measures.median(0).values).norm(dim=1)
        self._catch_up()
        points = archive.scaled(measures).clamp(0, 1).cpu().numpy()
        nearest = range(1, 1 + min(self._neighbours, len(archive)))
        distances = np.hstack([tree.query(points, nearest)[0] for tree in self._trees])
        return torch.from_numpy(np.sort(distances)[:, : len(nearest)].mean(1)).to(measures)  # (1)

    def _catch_up(self) -> None:
        from scipy.spatial import KDTree  # slow to import

        archive = self._archive
        trees = [] if archive.is_settling else self._trees
        new = archive.filled[sum(tree.n for tree in trees) :]
        points = archive.cells.centres(new).cpu().numpy()
        while trees and trees[-1].n < _GROWTH * len(points):
            points = np.vstack([trees.pop().data, points])
        self._trees = [*trees, KDTree(points)] if len(points) else trees
