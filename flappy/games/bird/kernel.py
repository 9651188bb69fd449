"""One bird's step and observations, as rules.py has them, for the rollouts, pilots and prover.

The casts keep numba from widening to 64 bits, which would halve the birds in a SIMD register.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int32

from flappy.games import ALIVE
from flappy.games.bird.pipes import NO_PIPE, Pipes
from flappy.games.bird.rules import CEILING, FLOOR, LOWER_PIPE, UPPER_PIPE
from flappy.games.bird.settings import Units
from flappy.kernels import inlined

FEATURES, LOOKAHEAD, OFFSETS = range(3)
OBSERVATION_CODES = {"features": FEATURES, "lookahead": LOOKAHEAD, "offsets": OFFSETS}


class Flock(NamedTuple):
    """Birds at the same moment, one in each lane of these arrays."""

    episode: np.ndarray
    scratch: np.ndarray
    y: np.ndarray
    speed: np.ndarray
    flaps: np.ndarray
    cause: np.ndarray
    logit: np.ndarray  # a bird flaps if this is above 0
    gap_tops: np.ndarray  # [window, lanes]
    next_row: int  # the row of `gap_tops` that holds the next pipe

    @staticmethod
    def empty(lanes: int, window: range) -> "Flock":
        episode, scratch, y, speed, flaps, cause = np.zeros((6, lanes), int32)
        logit, gap_tops = np.zeros(lanes, float32), np.zeros((len(window), lanes), int32)
        return Flock(episode, scratch, y, speed, flaps, cause, logit, gap_tops, window.index(0))


@inlined
def step(u: Units, y: Any, speed: Any, flap: bool, in_pipe: bool, gap_top: Any) -> tuple:
    """The new y and speed, and the cause of death or ALIVE."""
    speed = int32(u.flap_speed) if flap else int32(speed + u.gravity)
    y = int32(y + speed)
    above = y < int32(u.ceiling)
    stopped = above & (u.ceiling_kills == 0)
    y, speed = (int32(u.ceiling), int32(0)) if stopped else (y, speed)

    depth = int32(y - gap_top)
    cause = int32(UPPER_PIPE if in_pipe & (depth < int32(u.safe_min)) else ALIVE)
    cause = int32(LOWER_PIPE if in_pipe & (depth > int32(u.safe_max)) else cause)
    cause = int32(CEILING if y < int32(u.ceiling) else cause)
    cause = int32(FLOOR if y > int32(u.floor) else cause)
    return y, speed, cause


@inlined
def step_flock(u: Units, flock: Flock, count: int, pipe: int) -> bool:
    """Step the first `count` birds; `pipe` is the dangerous one's offset. Did any die?"""
    in_pipe = pipe != NO_PIPE
    row = flock.next_row + (pipe if in_pipe else 0)
    causes = int32(ALIVE)
    for lane in range(count):
        flap, gap_top = flock.logit[lane] > float32(0), flock.gap_tops[row, lane]
        y, speed, cause = step(u, flock.y[lane], flock.speed[lane], flap, in_pipe, gap_top)
        flock.y[lane], flock.speed[lane], flock.cause[lane] = y, speed, cause
        flock.flaps[lane] = int32(flock.flaps[lane] + int32(flap))
        causes = int32(causes | cause)
    return bool(causes != ALIVE)


@inlined
def _ratio(length: Any, whole: float) -> float32:
    return float32(int32(length)) * float32(1 / whole)


@inlined
def _clamp(value: float32, limit: float) -> float32:
    return min(max(value, float32(-limit)), float32(limit))


@inlined
def observe(u: Units, kind: int, flock: Flock, count: int, pipes: Pipes, out: np.ndarray) -> None:
    """Write the first `count` birds' observations into `out[value, lane]`."""
    y, speed, gap_tops, row = flock.y, flock.speed, flock.gap_tops, flock.next_row
    if kind == FEATURES:
        for lane in range(count):
            gap_top = gap_tops[row, lane]
            out[0, lane] = _ratio(y[lane], u.height)
            out[1, lane] = _clamp(_ratio(speed[lane], -2.5 * u.flap_speed), 1)
            out[2, lane] = _ratio(pipes.x - u.bird_x, u.width)
            out[3, lane] = _ratio(gap_top, u.height)
            out[4, lane] = _ratio(gap_top + u.gap, u.height)
    elif kind == LOOKAHEAD:
        for lane in range(count):
            gap_top = gap_tops[row, lane]
            out[0, lane] = _ratio(y[lane] - gap_top - u.safe_middle, u.gap)
            out[1, lane] = _ratio(speed[lane], -u.flap_speed)
            out[2, lane] = _ratio(pipes.x - u.bird_x, u.spacing)
            out[3, lane] = _ratio(gap_tops[row + 1, lane] - gap_top, u.gap)
            out[4, lane] = _ratio(y[lane], u.height)
            out[5, lane] = float32(pipes.x <= u.danger_max)
    else:
        for lane in range(count):
            offset = y[lane] - gap_tops[row, lane] - u.safe_middle
            out[0, lane] = _clamp(_ratio(pipes.x + u.pipe_width, 3.5 * u.unit), 200)
            out[1, lane] = _clamp(_ratio(offset, 4.0 * u.unit), 200)
