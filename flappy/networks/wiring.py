"""A network as nodes in columns and the links between them, to be drawn."""

from typing import NamedTuple

import numpy as np


class Wiring(NamedTuple):
    """The nodes are the inputs, then the hidden ones, and then the outputs."""

    columns: np.ndarray  # [nodes]: 0 for an input, and the highest for an output
    biases: np.ndarray  # [nodes]
    source: np.ndarray  # [links]
    target: np.ndarray
    weight: np.ndarray
    recurrent: np.ndarray  # it carries its source's value from the step before
    note: str = ""  # on what it leaves out

    def strongest(self, most: int) -> np.ndarray:
        """The nodes to show: of each column, at most so many, with the heaviest links."""
        ends, strength = np.r_[self.source, self.target], np.tile(np.abs(self.weight), 2)
        order = np.argsort(-np.bincount(ends, strength, len(self.columns)), kind="stable")
        columns = [
            order[self.columns[order] == column][:most] for column in np.unique(self.columns)
        ]
        return np.sort(np.concatenate(columns))

    def places(self, shown: np.ndarray) -> np.ndarray:
        """x and y, from 0 to 1, for each node [nodes, 2]; NaN for one that is not shown."""
        places, last = np.full((len(self.columns), 2), np.nan), self.columns.max()
        tallest = np.bincount(self.columns[shown]).max()
        for column in range(last + 1):
            nodes = shown[self.columns[shown] == column]
            pitch = min(1 / max(1, len(nodes)), max(1 / tallest, 1 / 4))
            places[nodes, 0] = column / last
            places[nodes, 1] = 0.5 + pitch * (np.arange(len(nodes)) - (len(nodes) - 1) / 2)
        for node in shown:
            self._step_aside(node, places)
        return places

    def _step_aside(self, node: int, places: np.ndarray) -> None:
        """Move a node off the links that pass over its column, or it would seem to be on them."""
        column, starts, ends = self.columns[node], places[self.source], places[self.target]
        over = (self.columns[self.source] < column) & (column < self.columns[self.target])
        over &= np.isfinite(starts + ends).all(1)
        if not over.any():
            return
        (x, y), (across, down) = starts[over].T, (ends - starts)[over].T
        others = places[(self.columns == column) & (np.arange(len(places)) != node), 1]
        heights = np.linspace(0.04, 0.96, 47)[:, None]
        from_links = np.abs(heights - y - down * (places[node, 0] - x) / across).min(1)
        from_nodes = np.nan_to_num(np.abs(heights - others), nan=1).min(1, initial=1) / 2
        room = np.minimum(from_links, from_nodes).clip(max=0.08)
        moved = np.abs(heights[:, 0] - places[node, 1])
        places[node, 1] = heights[(room - 0.02 * moved).argmax(), 0]


def arc(start: np.ndarray, end: np.ndarray, size: float) -> np.ndarray:
    """Points [N, 2] along a recurrent link: a bow, or a loop if it returns to its own node."""
    along, t = end - start, np.linspace(0, 1, 24)[:, None]
    if length := float(np.hypot(*along)):
        side = np.array([along[1], -along[0]]) / length * (size + 0.2 * length)
        near, far = start + along / 4 + side, end - along / 4 + side
    else:
        near, far = start + size * np.array([1.3, -1.5]), start + size * np.array([-1.3, -1.5])
    return (1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * near + t * far) + t**3 * end
