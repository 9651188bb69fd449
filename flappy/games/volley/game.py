"""`game=volley`: the first player is the right slime, and the second the left one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from flappy.games import Courses, Game, Outcome, Scene, State
from flappy.games.registry import register
from flappy.games.volley import rules, scene
from flappy.games.volley.rules import Disc

_SERVE_DELAY, _SERVES = 30, 2**24  # steps; and the choices for each of its two speeds
_START = 12.0  # from the fence


@dataclass(frozen=True)
class Court(State):
    ball: Tensor  # [P, E, 4]: a Disc
    slimes: Tensor  # [P, E, 2, 4]: each as if it played on the right
    shown: Tensor  # [P, E, 3, 4]: the ball and the slimes, as the players see them
    points: Tensor  # [P, E, 2]
    delay: Tensor  # steps until the ball is served


@register("volley")
@dataclass(frozen=True)
class Volley(Game[Court]):
    lives: Annotated[int, Field(ge=1, le=1000)]

    players = 2
    causes = ("out of lives",)
    actions = ("forward if > 0", "backward if > 0", "jump if > 0")  # three buttons
    action_bounds = ((-1, 1),) * 3
    observation_shape = (12,)
    observation_names = tuple(
        f"{who}.{value}" for who in ("own", "ball", "other") for value in Disc._fields
    )
    side_names = ("right", "left")
    controls = "left and right: run     up: jump"

    def reset(self, courses: Courses, population_size: int) -> Court:
        course = torch.arange(len(courses), device=courses.seeds.device)
        ball = torch.stack(self.serve(courses, course, torch.zeros_like(course)), -1)
        slimes = ball.new_tensor([_START, rules.GROUND, 0, 0]).expand(len(courses), 2, 4)
        return Court.start(
            courses,
            population_size,
            ball=ball,
            slimes=slimes,
            shown=torch.cat([ball[:, None], slimes], 1),
            points=torch.zeros_like(slimes[..., 0], dtype=torch.int32),
            delay=_SERVE_DELAY,
        )

    def serve(self, courses: Courses, course: Tensor, number: Tensor) -> Disc:
        """The ball of the rally with this number."""
        across, up = (courses.draw(course, 2 * number + n, _SERVES) / _SERVES for n in (0, 1))
        middle = torch.zeros_like(up)
        return Disc(middle, middle + rules.SERVE_HEIGHT, 40 * across - 20, 15 * up + 10)

    def observe(self, state: Court) -> Tensor:
        ball, right, left = (_disc(values) for values in (state.shown * 0.1).unbind(2))
        views = [[*right, *ball, *left], [*left, *ball.mirrored(), *right]]
        return torch.stack([torch.stack(view, -1) for view in views], 2)

    def step(self, state: Court, action: Tensor) -> Court:
        moved = rules.run_and_jump(_disc(state.slimes), *(action > 0).unbind(-1))
        slimes, before = torch.stack(moved, -1), _disc(state.ball)
        right, left = _disc(slimes[:, :, 0]), _disc(slimes[:, :, 1]).mirrored()

        ball = before.where(state.delay > 0, rules.fly(before))
        ball = rules.bounce(ball, left, rules.SLIME_RADIUS)
        ball = rules.bounce(ball, right, rules.SLIME_RADIUS)
        ball = rules.bounce(ball, rules.fence_top(ball.x), rules.FENCE_RADIUS)

        landed = ball.y <= rules.GROUND + rules.BALL_RADIUS
        points = state.points + torch.stack([landed & (ball.x <= 0), landed & (ball.x > 0)], -1)
        served = self.serve(state.courses, state.course, points.sum(-1))
        new_ball = torch.stack(served.where(landed, rules.keep_in_court(ball, before.x)), -1)
        shown = torch.cat([new_ball[:, :, None], slimes], 2)
        return state.advanced(
            ball=new_ball,
            slimes=slimes,
            shown=torch.where(landed[..., None, None], state.shown, shown),  # as in the original
            points=points,
            delay=(state.delay - 1).clamp(min=0).masked_fill(landed, _SERVE_DELAY),
            cause=points.amax(-1) >= self.lives,
        )

    def outcome(self, state: Court) -> Outcome:
        lead = state.points[..., 0] - state.points[..., 1]
        return Outcome(lead, state.steps, state.cause, {"points": state.points.sum(-1)})

    def chosen(self, action: Sequence[float]) -> list[int]:
        return [button for button, value in enumerate(action) if value > 0]

    def steer(self, state: Court, tapped: str | None, held: Collection[str], side: int) -> Tensor:
        keys = ("right", "left", "up") if side else ("left", "right", "up")
        return torch.tensor([key in (tapped, *held) for key in keys]).float()

    def describe(self, state: Court) -> dict[str, float]:
        ball, (right, left) = _disc(state.ball[0, 0]), state.slimes[0, 0, :, 0].tolist()
        return {"ball x": float(ball.x), "ball y": float(ball.y), "left": -left, "right": right}

    def scene(self, state: Court) -> Scene:
        right, left = (_disc(slime) for slime in state.slimes[0, 0])
        lives = (self.lives - state.points[0, 0].flip(0)).tolist()
        return scene.court(_disc(state.ball[0, 0]), [right, left.mirrored()], lives)


def _disc(values: Tensor) -> Disc:
    return Disc(*values.unbind(-1))
