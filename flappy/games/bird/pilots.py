"""Pilots that need no learning. Each says whether to flap, [P, E], by the numbers in the rules."""

import torch
from torch import Tensor

from flappy.games.bird.pipes import pipes_at, uncleared
from flappy.games.bird.rules import BirdRules, BirdState
from flappy.games.bird.settings import Units
from flappy.games.state import maybe_any

PLANNER_HORIZON = 100  # steps

Forecast = tuple[Tensor, Tensor, Tensor]


def tracker(rules: BirdRules, state: BirdState) -> Tensor:
    """Flap rather than sink past a line half a flap below the next gap's middle."""
    gap_top = state.gap_tops[..., rules.window.index(0)]
    return _sinks_past(rules.units, state.y, state.speed, _line(rules.units, gap_top))


def eased(rules: BirdRules, state: BirdState) -> Tensor:
    """The tracker, with its line moving toward the following gap as the bird passes a pipe."""
    u = rules.units
    x, gap_tops = _pipes_ahead(rules, state, count=2)
    gap_top, following = gap_tops.unbind(-1)
    passed = (u.danger_max - x).clamp(min=0).long()
    shift = (following - gap_top) * passed // (u.danger_max - u.danger_min + 1)

    room_below = max(0, (u.safe_max - u.safe_min - _rise(u)) // 2)  # what a flap leaves of the gap
    room_above = max(0, room_below + 2 * u.flap_speed)  # it flaps up to a step's fall early
    aim = gap_top + shift.clamp(-room_above, room_below)
    return _sinks_past(u, state.y, state.speed, _line(u, aim))


def planner(rules: BirdRules, state: BirdState) -> Tensor:
    """The tracker's choice, unless the other one lives longer when the tracker flies on."""
    flap, forecast = tracker(rules, state), _forecast(rules, state)
    lives = _steps_survived(rules.units, state, forecast, flap)
    if not maybe_any(doomed := lives < PLANNER_HORIZON):
        return flap
    return flap ^ (doomed & (_steps_survived(rules.units, state, forecast, ~flap) > lives))


PILOTS = {"tracker": tracker, "eased": eased, "planner": planner}


def _rise(u: Units) -> int:
    """How far one flap lifts the bird."""
    return -sum(range(u.flap_speed, 0, u.gravity))


def _line(u: Units, gap_top: Tensor) -> Tensor:
    return gap_top + (u.safe_middle + _rise(u) // 2)


def _sinks_past(u: Units, y: Tensor, speed: Tensor, line: Tensor) -> Tensor:
    return y + (speed + u.gravity) >= line


def _pipes_ahead(rules: BirdRules, state: BirdState, count: int) -> tuple[Tensor, Tensor]:
    """The x [P, E] of the first pipe that the bird has yet to leave, and gap tops [P, E, count]."""
    u = rules.units
    pipes = pipes_at(u, state.time)
    offset = uncleared(u, pipes)
    x = torch.full_like(state.y, pipes.x + offset * u.spacing)
    numbers = pipes.score + offset + torch.arange(count, device=x.device)
    # This changes nothing, but a compiler that knows the range can do with far fewer comparisons.
    x = x.clamp(u.danger_min, max(u.first_pipe_x, u.danger_min + u.spacing))
    return x, rules.gap_top(state.courses, state.course[..., None], numbers)


def _forecast(rules: BirdRules, state: BirdState) -> Forecast:
    """After each coming step: the tracker's line, and the least and greatest y that are safe.

    Each is [P, E, PLANNER_HORIZON].
    """
    u = rules.units
    x, gap_tops = _pipes_ahead(rules, state, PLANNER_HORIZON * u.pipe_speed // u.spacing + 3)
    x = x[..., None] - u.pipe_speed * torch.arange(1, PLANNER_HORIZON + 1, device=x.device)

    def first_pipe_beyond(edge: int) -> Tensor:
        return (edge + u.spacing - x).clamp(min=0) // u.spacing

    line = _line(u, gap_tops).gather(-1, first_pipe_beyond(u.score_x))
    pipe = first_pipe_beyond(u.danger_min - 1)
    inside, gap_top = x + pipe * u.spacing <= u.danger_max, gap_tops.gather(-1, pipe)
    least = torch.where(inside, (gap_top + u.safe_min).clamp(min=u.ceiling), u.ceiling)
    greatest = torch.where(inside, (gap_top + u.safe_max).clamp(max=u.floor), u.floor)
    return line, least, greatest


def _steps_survived(u: Units, state: BirdState, forecast: Forecast, flap: Tensor) -> Tensor:
    """How long the bird would live after this action, if the tracker flew on from there."""
    lines, least, greatest = forecast
    y, speed = state.y, state.speed
    alive, survived = torch.ones_like(flap), torch.zeros_like(y)
    for step in range(PLANNER_HORIZON):
        speed = torch.where(flap, u.flap_speed, speed + u.gravity)
        y = y + speed
        if not u.ceiling_kills:
            y, speed = y.clamp(min=u.ceiling), speed.masked_fill(y < u.ceiling, 0)
        alive = alive & (least[..., step] <= y) & (y <= greatest[..., step])
        survived = survived + alive
        flap = _sinks_past(u, y, speed, lines[..., step])
        if not alive.any():
            break
    return survived
