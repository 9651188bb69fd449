"""`game=maze`: a robot with two wheels, three lasers and two bumpers, by the rules of Kheperax.

From Grillotti and Cully (2023), "Kheperax: a Lightweight JAX-based Robot Control Environment for
Benchmarking Quality-Diversity Algorithms". A robot that touches a wall never moves again.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from flappy.games import WON, Circle, Courses, Game, Goal, Line, Outcome, Scene, State
from flappy.games.control.parts import DARK, GREY, ORANGE, wrapped
from flappy.games.registry import register
from flappy.games.scenes import DEAD, Shape, players
from flappy.games.state import constant
from flappy.parsing.checked import Share

RADIUS, WHEEL_TRAVEL, SIGHT, TARGET_RADIUS = 0.015, 0.025, 0.2, 0.05
LASERS = (-math.pi / 4, 0.0, math.pi / 4)  # from the heading
WALLS = (  # from x, y to x, y
    *((0.25, 0.25, 0.25, 0.75), (0.14, 0.45, 0, 0.65), (0.25, 0.75, 0, 0.8)),
    *((0.25, 0.75, 0.66, 0.875), (0.355, 0, 0.525, 0.185), (0.25, 0.5, 0.75, 0.215)),
    (1, 0.25, 0.435, 0.55),
    *((0, 0, 1, 0), (0, 0, 0, 1), (0, 1, 1, 1), (1, 1, 1, 0)),
)
_MARGIN = 0.03  # around the picture


@dataclass(frozen=True)
class Robots(State):
    x: Tensor
    y: Tensor
    heading: Tensor
    bumpers: Tensor  # [P, E, 2]: 1 or -1, as they were before the last move
    before: Tensor  # [P, E, 2]: x and y then
    total: Tensor  # of the rewards


def _walls(state: Robots) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The way from the robot to each wall's start, [P, E, 11], and along each wall, [11]."""
    x1, y1, x2, y2 = constant(WALLS, state.x.device).T
    return x1 - state.x[..., None], y1 - state.y[..., None], x2 - x1, y2 - y1


def lasers(state: Robots) -> Tensor:
    """How far each beam goes, [P, E, 3]."""
    to_x, to_y, along_x, along_y = _walls(state)
    to_x, to_y = to_x[..., None, :], to_y[..., None, :]
    turns = constant(LASERS, state.x.device)[:, None]
    cos, sin = state.heading.cos()[..., None, None], state.heading.sin()[..., None, None]
    beam_x, beam_y = cos * turns.cos() - sin * turns.sin(), sin * turns.cos() + cos * turns.sin()
    steepness = 1 / (beam_x * along_y - beam_y * along_x)
    distance = (to_x * along_y - to_y * along_x) * steepness
    share = (to_x * beam_y - to_y * beam_x) * steepness  # of the wall, up to where it is hit
    hits = (distance >= 0) & (share >= 0) & (share <= 1)
    return torch.where(hits, distance, SIGHT).amin(-1).clamp(max=SIGHT)


def contact(state: Robots) -> tuple[Tensor, Tensor]:
    """Whether it touches a wall, [P, E]; and whether that is ahead to its right, and its left."""
    to_x, to_y, along_x, along_y = _walls(state)
    share = ((to_x * along_x + to_y * along_y) * (-1 / (along_x**2 + along_y**2))).clamp(0, 1)
    x, y = to_x + share * along_x, to_y + share * along_y  # to each wall's nearest point
    touches = x * x + y * y <= RADIUS**2
    cos, sin = state.heading.cos()[..., None], state.heading.sin()[..., None]
    ahead, leftward = touches & (x * cos + y * sin > 0), y * cos - x * sin
    sides = [(ahead & (leftward <= 0)).any(-1), (ahead & (leftward >= 0)).any(-1)]
    return touches.any(-1), torch.stack(sides, -1)


@register("maze")
@dataclass(frozen=True)
class Maze(Game[Robots]):
    target: Annotated[tuple[Share, ...], Field(min_length=2, max_length=2)] | None

    causes = ()
    actions = ("left wheel", "right wheel")
    action_bounds = ((-1, 1), (-1, 1))
    observation_shape = (5,)
    observation_names = ("laser.right", "laser.ahead", "laser.left", "bumper.right", "bumper.left")
    shares_a_field = True
    controls = "the arrows: drive"

    def reset(self, courses: Courses, population_size: int) -> Robots:
        pair = torch.ones(len(courses), 2, device=courses.seeds.device)
        pose = {"x": 0.15, "y": 0.15, "heading": math.pi / 2}
        return Robots.start(
            courses, population_size, bumpers=-pair, before=0.15 * pair, total=0.0, **pose
        )

    def observe(self, state: Robots) -> Tensor:
        return torch.cat([lasers(state), state.bumpers], -1)

    def step(self, state: Robots, action: Tensor) -> Robots:
        left, right = (WHEEL_TRAVEL * action).unbind(-1)
        frozen, bumps = contact(state)
        # It follows an arc, whose chord leaves at half of the turn.
        half_turn = (right - left) * (1 / (4 * RADIUS))
        chord = (left + right) / 2 * torch.where(half_turn == 0, 1, half_turn.sin() / half_turn)
        chord, half_turn = chord.masked_fill(frozen, 0), half_turn.masked_fill(frozen, 0)
        course = state.heading + half_turn
        x, y = state.x + chord * course.cos(), state.y + chord * course.sin()

        cost, cause = left * left + right * right, state.cause
        if self.target:
            cost = ((x - self.target[0]) ** 2 + (y - self.target[1]) ** 2).sqrt()
            cause = cause.masked_fill(cost < TARGET_RADIUS, WON)
        return state.advanced(
            x=x,
            y=y,
            heading=wrapped(course + half_turn),
            bumpers=torch.where(bumps, 1.0, -1.0),
            before=torch.stack([state.x, state.y], -1),
            total=state.total - cost,
            cause=cause,
        )

    def outcome(self, state: Robots) -> Outcome:
        x, y = state.before.unbind(-1)  # as in Kheperax
        return Outcome(state.total, state.steps, state.cause, {"x": x, "y": y})

    def outcome_bounds(self, max_steps: int) -> dict[str, tuple[float, float]]:
        dearest_step = math.sqrt(2) if self.target else 2 * WHEEL_TRAVEL**2
        return {"x": (0, 1), "y": (0, 1), "score": (-dearest_step * max_steps, 0)}

    def observation_bounds(self) -> tuple[Tensor, Tensor]:
        return torch.tensor([0.0, 0, 0, -1, -1]), torch.tensor([SIGHT, SIGHT, SIGHT, 1, 1])

    def solved_when(self, max_steps: int) -> Goal | None:
        return Goal(win=True) if self.target else None

    def steer(self, state: Robots, tapped: str | None, held: Collection[str]) -> Tensor:
        up, down, left, right = (key in (tapped, *held) for key in ("up", "down", "left", "right"))
        speed, turn = 0.4 * (up - down), 0.1 * (left - right)
        return torch.tensor([speed - turn, speed + turn])

    def describe(self, state: Robots) -> dict[str, float]:
        return {name: float(getattr(state, name)[0, 0]) for name in ("x", "y", "heading")}

    def scene(self, state: Robots) -> Scene:
        def place(x: float, y: float) -> tuple[float, float]:
            return _MARGIN + x, _MARGIN + 1 - y

        def ray(
            x: float, y: float, angle: float, length: float
        ) -> tuple[float, float, float, float]:
            return *place(x, y), *place(x + length * math.cos(angle), y + length * math.sin(angle))

        shapes: list[Shape] = (
            [Circle(*place(*self.target), TARGET_RADIUS, "#2e7d5b")] if self.target else []
        )
        shapes += [Line(*place(*wall[:2]), *place(*wall[2:]), GREY, 0.008) for wall in WALLS]
        poses = torch.stack([state.x, state.y, state.heading], -1)[:, 0].tolist()
        for turn, reach in zip(LASERS, lasers(state)[0, 0].tolist(), strict=True):
            x, y, heading = poses[0]
            shapes.append(Line(*ray(x, y, heading + turn, reach), DEAD, 0.003, ornament=True))
        for player, colour in players(state.steps, contact(state)[0], state.time, ORANGE):
            x, y, heading = poses[player]
            nose = Line(*ray(x, y, heading, RADIUS), DARK, 0.005, ornament=True)
            shapes += [Circle(*place(x, y), RADIUS, colour), nose]
        return Scene(1 + 2 * _MARGIN, 1 + 2 * _MARGIN, shapes)
