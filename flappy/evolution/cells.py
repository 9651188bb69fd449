"""Two ways to cut the space of measures into cells. Both work on points [N, M] from 0 to 1."""

import functools
import math
from typing import Any

import torch
from torch import Tensor


class Grid:
    def __init__(self, sides: tuple[int, ...], device: torch.device) -> None:
        self.count, self._sides = math.prod(sides), torch.tensor(sides, device=device)
        self._strides = self.count // self._sides.cumprod(0)

    def of(self, points: Tensor) -> Tensor:
        """Each point's cell, [N]."""
        return ((points * self._sides).long().minimum(self._sides - 1) * self._strides).sum(1)


class Voronoi:
    """A point belongs to the nearest of some centres, so their number needn't grow with M.

    From Vassiliades et al. (2018), "Using Centroidal Voronoi Tessellations to Scale Up the
    Multidimensional Archive of Phenotypic Elites Algorithm". Unlike there, the centres are Sobol's
    points, which are evenly spread at no cost, and the same in every run.
    """

    def __init__(self, count: int, measures: int) -> None:
        points = torch.quasirandom.SobolEngine(measures).draw(count + 1, dtype=torch.float64)
        self.count, self.centres = count, points[1:].numpy()  # the first is a corner

    @functools.cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree  # slow to import

        return KDTree(self.centres)

    def of(self, points: Tensor) -> Tensor:
        return torch.from_numpy(self._tree.query(points.cpu().numpy())[1]).to(points.device)
