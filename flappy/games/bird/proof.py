"""A breadth-first search of every state that a bird can reach, on every course.

A state is the pipes' position, y, the speed, and the gaps that can still be seen or hit. Layer t
holds the states first reached after t steps, so its birds share their pipes' position and form a
flock for the same brain and the same step that play the game. When a pipe comes into sight, each
state branches into one for every gap. A layer with nothing new ends the search.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from flappy.compiled import kernel
from flappy.games.base import ALIVE, Proof
from flappy.games.bird import frame
from flappy.games.bird.brains import Brain
from flappy.games.bird.kernel import Flock, step_flock
from flappy.games.bird.pipes import NO_PIPE, Pipes, dangerous, move, pipes_at, uncleared
from flappy.games.bird.rules import BirdRules
from flappy.games.bird.settings import Units
from flappy.games.courses import Courses
from flappy.models.rounding import tie_margin
from flappy.policies import Population

MAX_DEPTH = 200_000  # steps; a layer takes time and memory however few states it has
_WORK_PER_CALL = 200_000_000  # multiply-adds, so that Ctrl-C is heard

# A layer is an int32 array with a column for each state, and these rows.
Y, SPEED, GAP_TOPS = 0, 1, 2  # then one row for each pipe of the window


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
        stop: int,
        logits: np.ndarray,
    ) -> None:
        lanes = len(flock.y)
        for lane in range(min(lanes, stop - start)):
            seat(memory, lane, 0)
        for first in range(start, stop, lanes):
            count = min(lanes, stop - first)
            for lane in range(count):
                flock.y[lane], flock.speed[lane] = (
                    layer[Y, first + lane],
                    layer[SPEED, first + lane],
                )
                for row in range(len(flock.gap_tops)):
                    flock.gap_tops[row, lane] = layer[GAP_TOPS + row, first + lane]
            decide(u, memory, flock, count, pipes, 0)
            for lane in range(count):
                logits[first + lane] = flock.logit[lane]

    decide_layer.__qualname__ = f"{brain.__name__}_decide_layer"
    return kernel(decide_layer)


@kernel
def _step_layer(u: Units, flock: Flock, pipe: int) -> None:
    step_flock(u, flock, len(flock.y), pipe)


class _Origins(NamedTuple):
    """Where a layer's states came from, to trace a death back."""

    parents: np.ndarray  # columns of the layer before
    draws: np.ndarray  # [pipes that came into sight, states]


class _OverBudget(Exception):
    pass


@dataclass
class _Search:
    rules: BirdRules
    brain: Brain
    margin: float
    budget: int
    progress: Callable[[int], None]
    states: int = 0
    met_a_tie: bool = False

    def find_death(self, follow_ties: bool) -> tuple[tuple[int, ...], int] | None:
        """The draws and the length of a shortest fatal game, or None if there is none."""
        u, window = self.rules.units, self.rules.window
        pipes, known = pipes_at(u, 0), 0
        layer = np.array([[u.start_y], [0], *[[u.gap_top_min]] * len(window)], np.int32)
        parents = np.zeros(1, np.int32)
        seen: dict[tuple[int, int], np.ndarray] = {}
        trail: list[_Origins] = []
        memory, flock = self.brain.memory(slice(0, 1)), Flock.empty(self.brain.lanes, window)
        self.states = 0

        for time in range(MAX_DEPTH):
            in_play = self._in_play(pipes)
            layer[GAP_TOPS : GAP_TOPS + window.index(in_play.start)] = u.gap_top_min
            # States are compared before they branch, while there are fewer of them.
            unknown = range(known - pipes.score, in_play.stop)
            phase = (pipes.x, min(pipes.score, -window.start))
            fresh = self._unseen(layer, range(in_play.start, unknown.start), seen, phase)
            if len(fresh) == 0:
                return None
            layer, parents = layer.take(fresh, axis=1), parents[fresh]
            layer, parents, draws = self._branch(layer, parents, unknown)
            trail.append(_Origins(parents, draws))
            known += len(unknown)
            self.progress(self.states)

            logits = self._logits(memory, flock, pipes, layer)
            parents = np.arange(len(logits), dtype=np.int32)
            ties = np.flatnonzero(~(np.abs(logits) > self.margin)).astype(np.int32)
            self.met_a_tie |= len(ties) > 0
            if follow_ties and len(ties):
                parents = np.concatenate([parents, ties])
                logits = np.concatenate([logits, ~(logits[ties] > 0)], dtype=np.float32)
                layer = layer.take(parents, axis=1)

            score, pipes = pipes.score, move(u, pipes)
            if pipes.score > score:
                layer[GAP_TOPS:-1] = layer[GAP_TOPS + 1 :]
            dead = self._step(layer, logits, pipes)
            if len(dead):
                return _trace_back(trail, parents[dead[0]]), time + 1
        raise _OverBudget(f"the search passed its limit of {MAX_DEPTH:,} steps from the start")

    def _in_play(self, pipes: Pipes) -> range:
        """The pipes that can be seen now or hit from now on, as offsets from the next one."""
        rules, u = self.rules, self.rules.units
        offsets = [uncleared(u, pipes), int(rules.observation == "lookahead")]
        if rules.observation == "frame":
            offsets += frame.visible_pipes(u, rules.grid, pipes, rules.window)
        after = move(u, pipes)
        if dangerous(u, after) != NO_PIPE:
            offsets.append(after.score - pipes.score + dangerous(u, after))
        return range(min(offsets), max(offsets) + 1)

    def _unseen(self, layer: np.ndarray, offsets: range, seen: dict, phase: tuple) -> np.ndarray:
        """The columns of the distinct states that are not in `seen[phase]`; adds them to it."""
        u, window = self.rules.units, self.rules.window
        heights, speeds = u.floor - u.ceiling + 1, _top_speed(u) - u.flap_speed + 1
        if heights * speeds * u.gap_choices ** len(offsets) >= 2**63:
            raise _OverBudget("these rules have too many states to number")
        keys = (layer[Y] - u.ceiling).astype(np.int64) * speeds + (layer[SPEED] - u.flap_speed)
        for offset in offsets:
            gap_tops = layer[GAP_TOPS + window.index(offset)]
            keys = keys * u.gap_choices + (gap_tops - u.gap_top_min) // u.gap_top_step
        keys, columns = np.unique(keys, return_index=True)
        old = seen.get(phase, np.array([-1]))
        places = np.searchsorted(old, keys)
        new = old.take(places, mode="clip") != keys
        seen[phase] = np.insert(old, places[new], keys[new])
        return columns[new]

    def _branch(self, layer: np.ndarray, parents: np.ndarray, offsets: range) -> tuple:
        """Each state once for every choice of gaps at these offsets, and the draws chosen."""
        u, count = self.rules.units, layer.shape[1]
        choices = u.gap_choices ** len(offsets)
        if self.states + count * choices > self.budget:
            raise _OverBudget(f"the search passed its budget of {self.budget:,} states")
        self.states += count * choices
        if not offsets:
            return layer, parents, np.empty((0, count), np.int32)
        draws = np.indices([u.gap_choices] * len(offsets), np.int32).reshape(len(offsets), -1)
        draws = np.tile(draws, count)
        layer = layer.repeat(choices, axis=1)
        first = GAP_TOPS + self.rules.window.index(offsets.start)
        layer[first : first + len(offsets)] = u.gap_top_min + u.gap_top_step * draws
        return layer, parents.repeat(choices), draws

    def _logits(self, memory: Any, flock: Flock, pipes: Pipes, layer: np.ndarray) -> np.ndarray:
        logits = np.empty(layer.shape[1], np.float32)
        decide, size = _compiled_decide(type(self.brain)), _WORK_PER_CALL // self.brain.step_cost
        for start in range(0, len(logits), size):
            stop = min(start + size, len(logits))
            decide(self.rules.units, memory, flock, pipes, layer, start, stop, logits)
        return logits

    def _step(self, layer: np.ndarray, logits: np.ndarray, pipes: Pipes) -> np.ndarray:
        """Step the layer in place. The columns of the dead."""
        unused, cause = np.zeros((2, len(logits)), np.int32)
        row = self.rules.window.index(0)
        flock = Flock(
            unused, unused, layer[Y], layer[SPEED], unused, cause, logits, layer[GAP_TOPS:], row
        )
        _step_layer(self.rules.units, flock, dangerous(self.rules.units, pipes))
        return np.flatnonzero(cause != ALIVE)


def _trace_back(trail: list[_Origins], column: int) -> tuple[int, ...]:
    draws: list[int] = []
    for origins in reversed(trail):
        draws[:0] = origins.draws[:, column].tolist()
        column = origins.parents[column]
    return tuple(draws)


def _top_speed(u: Units) -> int:
    """More than a live bird can have gained by falling through the whole field."""
    return math.isqrt(2 * u.gravity * (u.floor - u.ceiling)) + 2 * u.gravity


def _largest_observation(rules: BirdRules) -> Tensor:
    """A bound on the size of each value: the largest at the corners of the state space."""
    if rules.observation == "frame":
        largest = torch.full(rules.observation_shape, frame.PIPE)
        largest[..., rules.grid.bird_column] = frame.BIRD
        return largest
    u = rules.units
    tops = [u.gap_top_min, u.gap_top_min + (u.gap_choices - 1) * u.gap_top_step]
    ranges = [[u.ceiling, u.floor], [u.flap_speed, _top_speed(u)], *[tops] * len(rules.window)]
    corners = torch.cartesian_prod(*torch.tensor(ranges, dtype=torch.int32))[None]
    start = rules.reset(Courses.test(1), 1)
    birds = replace(start, y=corners[..., Y], speed=corners[..., SPEED])
    birds = replace(birds, gap_tops=corners[..., GAP_TOPS:])
    first_score = -((u.score_x - u.first_pipe_x) // u.pipe_speed)
    views = [rules.observe(replace(birds, time=t)) for t in (0, first_score - 1, first_score)]
    # The floor of 1 covers pipe positions between those three.
    return torch.cat(views).abs().amax((0, 1)).clamp(min=1)


def prove(
    rules: BirdRules, brain: Brain, player: Population, budget: int, progress: Callable[[int], None]
) -> Proof:
    margin = tie_margin(player.network, player.genomes[0], _largest_observation(rules))
    search = _Search(rules, brain, margin, budget, progress)
    try:
        if death := search.find_death(follow_ties=False):
            return Proof(False, search.states, margin, draws=death[0], steps=death[1])
        if search.met_a_tie and search.find_death(follow_ties=True):
            reason = f"it dies only if rounding flips a logit that is within {margin:.2g} of a tie"
            return Proof(None, search.states, margin, reason)
    except _OverBudget as over:
        return Proof(None, search.states, margin, str(over))
    return Proof(True, search.states, margin)
