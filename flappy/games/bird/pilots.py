"""Pilots that need no learning. Each takes its numbers from the rules."""

from typing import Any, NamedTuple

from flappy.games import ALIVE
from flappy.games.bird.brains import Brain
from flappy.games.bird.kernel import Flock, step
from flappy.games.bird.pipes import NO_PIPE, Pipes, dangerous, move, uncleared
from flappy.games.bird.rules import BirdRules
from flappy.games.bird.settings import Units
from flappy.kernels import inlined

PILOTS = ("tracker", "eased", "planner")
TRACKER, EASED, PLANNER = range(3)
PLANNER_HORIZON = 100  # steps


class PilotMemory(NamedTuple):
    pilot: int
    rise: int  # how far one flap lifts the bird


@inlined
def _tracker(u: Units, rise: int, y: Any, speed: Any, gap_top: Any) -> bool:
    """Flap rather than sink past a line half a flap below the gap's middle."""
    return y + speed + u.gravity >= gap_top + u.safe_middle + rise // 2


@inlined
def _eased(u: Units, rise: int, flock: Flock, lane: int, pipes: Pipes) -> bool:
    """The tracker, with its line moving toward the next gap as this pipe passes."""
    offset = uncleared(u, pipes)
    gap_top = flock.gap_tops[flock.next_row + offset, lane]
    drop = flock.gap_tops[flock.next_row + offset + 1, lane] - gap_top
    passed = max(0, u.danger_max - (pipes.x + offset * u.spacing))
    room_below = max(0, (u.safe_max - u.safe_min - rise) // 2)  # what a flap leaves of the gap
    room_above = max(0, room_below + 2 * u.flap_speed)  # it flaps up to a step's fall early
    shift = drop * passed // (u.danger_max - u.danger_min + 1)
    aim = gap_top + min(max(shift, -room_above), room_below)
    return _tracker(u, rise, flock.y[lane], flock.speed[lane], aim)


@inlined
def _steps_survived(u: Units, rise: int, flock: Flock, lane: int, pipes: Pipes, flap: bool) -> int:
    """Count the steps that it would live by taking this action, and then the tracker's."""
    y, speed = flock.y[lane], flock.speed[lane]
    row_of_pipe_0 = flock.next_row - pipes.score
    for survived in range(PLANNER_HORIZON):
        pipes = move(u, pipes)
        row, pipe = row_of_pipe_0 + pipes.score, dangerous(u, pipes)
        gap_top = flock.gap_tops[row + (0 if pipe == NO_PIPE else pipe), lane]
        y, speed, cause = step(u, y, speed, flap, pipe != NO_PIPE, gap_top)
        if cause != ALIVE:
            return survived
        flap = _tracker(u, rise, y, speed, flock.gap_tops[row, lane])
    return PLANNER_HORIZON


@inlined
def _planner(u: Units, rise: int, flock: Flock, lane: int, pipes: Pipes) -> bool:
    """The tracker's choice, unless the other one lives longer."""
    gap_top = flock.gap_tops[flock.next_row, lane]
    flap = _tracker(u, rise, flock.y[lane], flock.speed[lane], gap_top)
    survived = _steps_survived(u, rise, flock, lane, pipes, flap)
    if survived == PLANNER_HORIZON:
        return flap
    return flap ^ (_steps_survived(u, rise, flock, lane, pipes, not flap) > survived)


class PilotBrain(Brain):
    def __init__(self, rules: BirdRules, name: str) -> None:
        u = rules.units
        self._memory = PilotMemory(PILOTS.index(name), -sum(range(u.flap_speed, 0, u.gravity)))
        self.window = range(-1, PLANNER_HORIZON * u.pipe_speed // u.spacing + 2)
        self.step_cost = 50 * (PLANNER_HORIZON if name == "planner" else 1)

    def memory(self, individuals: slice) -> PilotMemory:
        return self._memory

    @staticmethod
    @inlined
    def seat(memory: PilotMemory, lane: int, individual: int) -> None:
        pass

    @staticmethod
    @inlined
    def decide(u: Units, memory: PilotMemory, flock: Flock, count: int, pipes: Pipes) -> None:
        pilot, rise = memory
        for lane in range(count):
            if pilot == TRACKER:
                gap_top = flock.gap_tops[flock.next_row, lane]
                flock.logit[lane] = _tracker(u, rise, flock.y[lane], flock.speed[lane], gap_top)
            elif pilot == EASED:
                flock.logit[lane] = _eased(u, rise, flock, lane, pipes)
            else:
                flock.logit[lane] = _planner(u, rise, flock, lane, pipes)
