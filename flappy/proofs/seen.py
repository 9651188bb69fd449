"""A set of states, kept as a sorted array with one exact key for each."""

import math

import numpy as np


class Seen:
    """A state's numbers are the digits of its key. Each digit's range grows as states come."""

    def __init__(self, state: np.ndarray) -> None:
        """It starts empty, with room for this state [places]."""
        self._ranges = [range(number, number + 1) for number in state.tolist()]
        self.keys = np.zeros(0, np.int64)

    def add(self, states: np.ndarray) -> np.ndarray:
        """Add states [places, N]. Returns the index of the first copy of each that is new."""
        if self.keys.dtype == np.int64:
            self._make_room(states)
        keys, first = np.unique(self._keys_of(states), return_index=True)
        if not len(self.keys):
            self.keys = keys
            return first
        new = self.keys.take(np.searchsorted(self.keys, keys), mode="clip") != keys
        self.keys = np.concatenate([self.keys, keys[new]])
        self.keys.sort(kind="stable")  # which only merges the two runs
        return first[new]

    def _make_room(self, states: np.ndarray) -> None:
        ranges = list(map(_covering, self._ranges, states))
        if ranges == self._ranges:
            return
        old, rest = np.empty((len(ranges), len(self.keys)), states.dtype), self.keys
        for numbers, own in zip(old[::-1], self._ranges[::-1], strict=True):
            rest, digits = np.divmod(rest, len(own))
            numbers[:] = digits + own.start
        self._ranges = ranges
        self.keys = np.sort(self._keys_of(old), kind="stable")

    def _keys_of(self, states: np.ndarray) -> np.ndarray:
        if math.prod(own.stop - own.start for own in self._ranges) >= 2**62:
            rows = np.ascontiguousarray(states.T)  # a state's bytes are its key, which is slower
            return rows.view(f"V{len(states) * states.itemsize}")[:, 0]
        keys = np.zeros(states.shape[1], np.int64)
        for numbers, own in zip(states, self._ranges, strict=True):
            if len(own) > 1:
                keys *= len(own)
                keys += numbers
                keys -= own.start
        return keys


def _covering(old: range, numbers: np.ndarray) -> range:
    """A range that has these numbers too. A new one has room to spare, so that few are needed."""
    start, stop = min(old.start, int(numbers.min())), max(old.stop, int(numbers.max()) + 1)
    if range(start, stop) == old:
        return old
    spare = (stop - start) // 4
    return range(max(start - spare, np.iinfo(np.int64).min), stop + spare)
