"""A breadth-first search of every state that a player can reach, on every course.

The states that have come to the same moment form a *layer*. The earliest layer drops those that
have been seen at the same phase of the clock, branches if they wait for a pick, and runs for a few
steps. The search ends when no layer is left.

The other sides of ties are put off until then, so a death that comes sooner needs no tie to flip.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from flappy.games import ALIVE
from flappy.proofs.choices import A_TIE
from flappy.proofs.machine import MAX_DEPTH, WAITING, Machine, Runner
from flappy.proofs.seen import Seen
from flappy.proofs.starts import OverBudget, Starts

MAX_BYTES = 1_000_000_000  # of states that are kept
_BATCH_BYTES = 2**26  # of states that are worked on together
_MERGE_EVERY = 16  # steps
_MOST_WAYS = 256  # to the earliest death

# A layer's last rows. After the machine's, two say how each state came about: from which entry of
# the trail, by which option. A state that has never branched has the number of its start instead.
COUNTER, PARENT, OPTION = -3, -2, -1
_NO_PARENT = -1


class Moment(NamedTuple):
    time: int
    pick: int = 0  # 1 while they wait for this step's first pick, 2 for its second, and so on


class Deaths(NamedTuple):
    steps: int
    ways: list[list[tuple[int, int]]]  # each has the counter and the option of every choice
    behind_a_tie: bool


class Search:
    def __init__(self, machine: Machine, runner: Runner, count: Callable[[int], None]) -> None:
        """`count` is told of each further number of states that have been visited."""
        self._machine, self._runner, self._count = machine, runner, count
        self._layers: dict[Moment, list[np.ndarray]] = defaultdict(list)  # each in parts
        self._put_off: dict[Moment, list[np.ndarray]] = defaultdict(list)
        self._dead: dict[int, list[np.ndarray]] = defaultdict(list)  # by time
        self._seen: dict[Moment, Seen] = {}  # by phase
        self._trail: list[np.ndarray] = []  # the last rows of all that have branched
        self._branched = self._bytes = 0

    def find_deaths(self, starts: Starts) -> Deaths | None:
        """Some of the shortest fatal games, or None if there is none."""
        first, cause = self._machine.states_of(starts.state), starts.state.cause[0].numpy()
        origins = [np.full(len(cause), _NO_PARENT), np.arange(len(cause))]
        layer = np.concatenate([first, origins], dtype=first.dtype)
        self._route(layer, np.zeros_like(cause), cause, Moment(0))
        self._explore()
        if behind_a_tie := not self._dead:
            self._layers = self._put_off
            self._explore()
        if not self._dead:
            return None
        steps = min(self._dead)
        dead = np.concatenate(self._dead[steps], 1)[:, :_MOST_WAYS]
        trail = np.concatenate([dead[COUNTER:, :0], *self._trail], 1)
        return Deaths(steps, [_way_to(state, trail, starts) for state in dead.T], behind_a_tie)

    def _explore(self) -> None:
        while self._layers:
            now = min(self._layers)
            if self._dead and min(self._dead) <= now.time + 1:
                return
            if now.time >= MAX_DEPTH:
                raise OverBudget(f"the search passed its limit of {MAX_DEPTH:,} steps")
            layer = self._take_batch(now)
            if now.pick <= 1:  # at any later pick, they are the branches of states that were new
                layer = self._unseen(layer, now)
            for batch in self._branches(layer, now) if now.pick else [layer]:
                stop = self._next_merge(now.time)
                for part, times, cause in self._runner.run(batch, now.time, stop):
                    self._count(int(times.sum()) - now.time * len(times))
                    self._route(part, times, cause, now)

    def _take_batch(self, now: Moment) -> np.ndarray:
        parts = self._layers.pop(now)
        count = 1 + np.searchsorted(np.cumsum([part.nbytes for part in parts]), _BATCH_BYTES)
        if parts[count:]:
            self._layers[now] = parts[count:]
        return np.concatenate(parts[:count], 1)

    def _unseen(self, layer: np.ndarray, now: Moment) -> np.ndarray:
        keys = layer[self._machine.key]
        phase = Moment(self._machine.clock.phase(now.time), now.pick)
        seen = self._seen.setdefault(phase, Seen(keys[:, 0]))
        new = seen.add(keys)
        self._bytes += len(new) * seen.keys.itemsize
        self._check_memory()
        return layer.take(new, 1)

    def _branches(self, layer: np.ndarray, now: Moment) -> Iterator[np.ndarray]:
        """Batches with a copy of each state for every option of the pick that it waits for."""
        options = -layer[self._machine.picks].min(0)
        if self._layers is not self._put_off and (ties := layer[COUNTER] == A_TIE).any():
            self._put_off[Moment(now.time, now.pick + 1)].append(layer.compress(ties, 1))
            options[ties] = 1
        self._trail.append(layer[COUNTER:].copy())
        self._bytes += self._trail[-1].nbytes
        layer[PARENT] = self._branched + np.arange(len(options))
        self._branched += len(options)

        each = len(layer) * layer.itemsize
        self._check_memory(each * int(options.sum()))
        size = max(1, _BATCH_BYTES // (each * int(options.max(initial=1))))
        for first in range(0, len(options), size):
            counts = options[first : first + size]
            batch = layer[:, first : first + size].repeat(counts, 1)
            batch[OPTION] = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
            for pick in batch[self._machine.picks]:
                np.copyto(pick, 1 + batch[OPTION], where=pick < 0)
            yield batch

    def _next_merge(self, time: int) -> int:
        """Merges come at the same phases in every period, so that states can be found again."""
        start, period = self._machine.clock
        if time < start:
            return min(time - time % _MERGE_EVERY + _MERGE_EVERY, start)
        cycle = period * max(1, _MERGE_EVERY // period)
        into = (time - start) % cycle
        return time + min(_MERGE_EVERY - into % _MERGE_EVERY, cycle - into)

    def _route(self, states: np.ndarray, times: np.ndarray, cause: np.ndarray, ran: Moment) -> None:
        """Sort states that have run from that moment into the alive, the waiting and the dead."""
        if (alive := cause == ALIVE).any():  # they have all come to the next merge
            part = states if alive.all() else states.compress(alive, 1)
            self._layers[Moment(int(times[alive.argmax()]))].append(part)
        for time in np.unique(times[~alive]).tolist():
            if (waiting := (times == time) & (cause == WAITING)).any():
                moment = Moment(time, ran.pick + 1 if time == ran.time else 1)
                self._layers[moment].append(states.compress(waiting, 1))
            if (dead := (times == time) & (cause > ALIVE)).any():
                self._dead[time].append(states.compress(dead, 1))

    def _check_memory(self, more: int = 0) -> None:
        waiting = sum(part.nbytes for parts in self._layers.values() for part in parts)
        if self._bytes + waiting + more > MAX_BYTES:
            raise OverBudget(f"the search would hold more than {MAX_BYTES / 1e9:g} GB of states")


def _way_to(state: np.ndarray, trail: np.ndarray, starts: Starts) -> list[tuple[int, int]]:
    readings, (parent, option) = [], state[PARENT:].tolist()
    while parent != _NO_PARENT:
        readings.append((int(trail[COUNTER, parent]), option))
        parent, option = trail[PARENT:, parent].tolist()
    return starts.readings(option) + readings[::-1]
