"""A breadth-first search of every state that a bird can reach, on every course.

A state is the pipes' position, y, the speed, and the gaps that can still be seen or hit. The states
reached after t steps form a *layer*. They share their pipes' position, so a layer is a flock for
the same brain and the same step that play the game. When a pipe comes into sight, states that have
been there before are dropped, and each of the others branches into one for every gap. The search
ends when none is left.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from flappy.games import ALIVE
from flappy.games.bird import frame
from flappy.games.bird.brains import Brain
from flappy.games.bird.kernel import Flock, step_flock
from flappy.games.bird.pipes import NO_PIPE, Pipes, dangerous, move, pipes_at, uncleared
from flappy.games.bird.rules import BirdRules
from flappy.games.bird.settings import Units
from flappy.kernels import inlined, kernel

MAX_HELD = 10_000_000  # states in memory at once, at about 100 bytes each
MAX_DEPTH = 200_000  # steps; a layer takes time however few states it has
_MERGE_EVERY = 16  # steps; birds that flap at the same place become one state
_WORK_PER_CALL = 200_000_000  # multiply-adds, so that Ctrl-C is heard

# A layer is an int32 array with a column for each state, and these rows.
Y, SPEED = 0, 1
ORIGIN = 2  # the column that it came from, in the layer that branched last
FLIPPED = 3  # 1 if it got here through a tie's other action
GAP_TOPS = 4  # and on: a row for each pipe of the window


class Death(NamedTuple):
    draws: tuple[int, ...]  # from the first pipe to the last one in sight
    steps: int
    behind_a_tie: bool


class OverBudget(Exception):
    pass


class _Branching(NamedTuple):
    """Column c of the new layer is `origins[c // choices]`, with the draws numbered c % choices."""

    origins: np.ndarray
    pipes: int


@dataclass
class Search:
    rules: BirdRules
    brain: Brain
    margin: float
    budget: int
    progress: Callable[[int], None]
    states: int = 0  # visited by the latest search

    def find_death(self, follow_ties: bool) -> Death | None:
        """A shortest fatal game, or None if there is none."""
        u, window = self.rules.units, self.rules.window
        memory, flock = self.brain.memory(slice(0, 1)), Flock.empty(self.brain.lanes, window)
        layer = np.zeros((GAP_TOPS + len(window), 1), np.int32)
        layer[Y], layer[GAP_TOPS:] = u.start_y, u.gap_top_min
        pipes, known, merged_size = pipes_at(u, 0), 0, 1
        seen: dict[tuple, np.ndarray] = {}
        trail: list[_Branching] = []
        self.states = remembered = 0
        margin = self.margin if self.margin < 1e38 else math.inf  # as a float32

        for time in range(MAX_DEPTH):
            in_play = self._in_play(pipes)
            drawn = range(in_play.start, known - pipes.score)
            coming = range(drawn.stop, in_play.stop)
            if coming:
                phase = (pipes.x, min(pipes.score, -window.start), drawn)
                layer = self._drop_seen(layer, drawn, seen, phase)
                if layer.shape[1] == 0:
                    return None
                remembered += layer.shape[1]
                _check_held(remembered + layer.shape[1] * u.gap_choices ** len(coming))
                trail.append(_Branching(layer[ORIGIN].copy(), len(coming)))
                layer, known = self._branch(layer, coming), known + len(coming)
                merged_size = layer.shape[1]
            elif time % _MERGE_EVERY == 0 or layer.shape[1] > 1.5 * merged_size:
                layer = layer.take(self._distinct(layer, drawn)[1], axis=1)
                merged_size = layer.shape[1]
                _check_held(remembered + merged_size)
            self._count(layer.shape[1])

            logits = self._logits(memory, flock, pipes, layer)
            if follow_ties and len(ties := np.flatnonzero(~(np.abs(logits) > margin))):
                layer = np.concatenate([layer, layer.take(ties, axis=1)], axis=1)
                layer[FLIPPED, len(logits) :] = 1
                logits = np.concatenate([logits, ~(logits[ties] > 0)], dtype=np.float32)

            score, pipes = pipes.score, move(u, pipes)
            if pipes.score > score:
                layer[GAP_TOPS:-1] = layer[GAP_TOPS + 1 :]
            if len(dead := self._step(layer, logits, pipes)):
                victim = layer[:, dead[layer[FLIPPED, dead].argmin()]]
                draws = self._trace_back(trail, int(victim[ORIGIN]))
                return Death(draws, time + 1, bool(victim[FLIPPED]))
        raise OverBudget(f"the search passed its limit of {MAX_DEPTH:,} steps from the start")

    def _in_play(self, pipes: Pipes) -> range:
        """The pipes whose gaps matter to the state, as offsets from the next one."""
        rules, u = self.rules, self.rules.units
        offsets = [uncleared(u, pipes), int(rules.observation == "lookahead")]
        if rules.observation == "frame":
            offsets += frame.visible_pipes(u, rules.grid, pipes, rules.window)
            # In a coarse frame, a pipe that has scored may be yet to come into view.
            passed = range(max(rules.window.start, -pipes.score), 0)
            lefts = {k: frame.left_column(u, rules.grid, pipes.x + k * u.spacing) for k in passed}
            offsets += [k for k, left in lefts.items() if left >= rules.grid.columns]
        after = move(u, pipes)
        if dangerous(u, after) != NO_PIPE:
            offsets.append(after.score - pipes.score + dangerous(u, after))
        return range(min(offsets), max(offsets) + 1)

    def _count(self, states: int) -> None:
        if self.states + states > self.budget:
            raise OverBudget(f"the search passed its budget of {self.budget:,} states")
        self.states += states
        self.progress(self.states)

    def _distinct(self, layer: np.ndarray, pipes: range) -> tuple[np.ndarray, np.ndarray]:
        """A number for each distinct state, in order, and a column that holds it."""
        u, window = self.rules.units, self.rules.window
        heights, speeds = u.floor - u.ceiling + 1, top_speed(u) - u.flap_speed + 1
        if heights * speeds * u.gap_choices ** len(pipes) >= 2**63:
            raise OverBudget("these rules have too many states to number")
        keys = np.zeros(layer.shape[1], np.int64)
        for offset in pipes:
            draws = (layer[GAP_TOPS + window.index(offset)] - u.gap_top_min) // u.gap_top_step
            keys = keys * u.gap_choices + draws
        keys = (keys * heights + (layer[Y] - u.ceiling)) * speeds + (layer[SPEED] - u.flap_speed)
        return np.unique(keys, return_index=True)

    def _drop_seen(self, layer: np.ndarray, pipes: range, seen: dict, phase: tuple) -> np.ndarray:
        """The distinct states that are not in `seen[phase]`, which gains them."""
        keys, columns = self._distinct(layer, pipes)
        old = seen.get(phase, np.array([-1]))
        places = np.searchsorted(old, keys)
        new = old.take(places, mode="clip") != keys
        seen[phase] = np.insert(old, places[new], keys[new])
        return layer.take(columns[new], axis=1)

    def _branch(self, layer: np.ndarray, pipes: range) -> np.ndarray:
        """Copy each state once for every choice of these pipes' gaps."""
        u, count = self.rules.units, layer.shape[1]
        draws = np.indices([u.gap_choices] * len(pipes), np.int32).reshape(len(pipes), -1)
        layer = layer.repeat(draws.shape[1], axis=1)
        first = GAP_TOPS + self.rules.window.index(pipes.start)
        layer[first : first + len(pipes)] = np.tile(u.gap_top_min + u.gap_top_step * draws, count)
        layer[ORIGIN] = np.arange(layer.shape[1])
        return layer

    def _trace_back(self, trail: list[_Branching], column: int) -> tuple[int, ...]:
        choices = self.rules.units.gap_choices
        backwards = []
        for branching in reversed(trail):
            for _ in range(branching.pipes):
                column, draw = divmod(column, choices)
                backwards.append(draw)
            column = int(branching.origins[column])
        return tuple(reversed(backwards))

    def _logits(self, memory: Any, flock: Flock, pipes: Pipes, layer: np.ndarray) -> np.ndarray:
        logits = np.empty(layer.shape[1], np.float32)
        decide, size = _compiled_decide(type(self.brain)), _WORK_PER_CALL // self.brain.step_cost
        for start in range(0, len(logits), size):
            part = logits[start : start + size]
            decide(self.rules.units, memory, flock, pipes, layer, start, part)
        return logits

    def _step(self, layer: np.ndarray, logits: np.ndarray, pipes: Pipes) -> np.ndarray:
        """Step the layer in place. The columns of the dead."""
        u, row = self.rules.units, self.rules.window.index(0)
        spare, cause = np.zeros((2, len(logits)), np.int32)
        y, speed, gap_tops = layer[Y], layer[SPEED], layer[GAP_TOPS:]
        flock = Flock(spare, spare, y, speed, spare, cause, logits, gap_tops, row)
        any_died = _step_layer(u, flock, dangerous(u, pipes))
        return np.flatnonzero(cause != ALIVE) if any_died else spare[:0]


def _check_held(states: int) -> None:
    if states > MAX_HELD:
        raise OverBudget(f"the search would hold more than {MAX_HELD:,} states at once")


def top_speed(u: Units) -> int:
    """More than a live bird can have gained by falling through the whole field."""
    return math.isqrt(2 * u.gravity * (u.floor - u.ceiling)) + 2 * u.gravity


@kernel
def _step_layer(u: Units, flock: Flock, pipe: int) -> bool:
    return step_flock(u, flock, len(flock.y), pipe)


@inlined
def _copy(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@functools.cache
def _compiled_decide(brain: type[Brain]) -> Callable[..., None]:
    seat, decide = brain.seat, brain.decide

    def decide_layer(
        u: Units,
        memory: Any,
        flock: Flock,
        pipes: Pipes,
        layer: np.ndarray,
        start: int,
        logits: np.ndarray,
    ) -> None:
        """The logits of the layer's states from column `start` on."""
        lanes = len(flock.y)
        for lane in range(min(lanes, len(logits))):
            seat(memory, lane, 0)
        for first in range(0, len(logits), lanes):
            count, column = min(lanes, len(logits) - first), start + first
            _copy(layer[Y, column:], flock.y, count)
            _copy(layer[SPEED, column:], flock.speed, count)
            for row in range(len(flock.gap_tops)):
                _copy(layer[GAP_TOPS + row, column:], flock.gap_tops[row], count)
            decide(u, memory, flock, count, pipes)
            _copy(flock.logit, logits[first:], count)

    decide_layer.__qualname__ = f"{brain.__name__}_decide_layer"
    return kernel(decide_layer)
