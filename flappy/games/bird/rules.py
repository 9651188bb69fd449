"""Flappy Bird as tensor operations, which the tensor engine runs and the compiler traces.

y points down, and every length is a whole number of `units`.
"""

import functools
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from flappy.games import ALIVE, Courses, Outcome, State
from flappy.games.bird import frame, view
from flappy.games.bird.pipes import Pipes, in_a_pipe, move, pipes_at, score_after, uncleared
from flappy.games.bird.settings import BirdSettings
from flappy.games.view import KEYS, FrameStack

FLOOR, CEILING, UPPER_PIPE, LOWER_PIPE = 1, 2, 3, 4
OBSERVATIONS = {
    "features": ("y", "speed", "distance", "gap_top", "gap_bottom"),
    "lookahead": ("offset", "speed", "distance", "next_drop", "y", "in_pipe"),
    "offsets": ("across", "down"),
    "frame": (),
    "view": (),
}


@dataclass(frozen=True)
class BirdState(State):
    y: Tensor  # [P, E] int32
    speed: Tensor
    gap_tops: Tensor  # [P, E, len(window)]: of the pipes around the next one
    past: Tensor | None = field(default=None, kw_only=True)  # the view's earlier pictures
    flaps: Tensor | None = field(default=None, kw_only=True)  # so far


@dataclass(frozen=True)
class BirdRules(BirdSettings[BirdState]):
    causes = ("floor", "ceiling", "upper_pipe", "lower_pipe")
    actions = ("fall", "flap")
    observation_keys = ("observation", "frame_rows", "frame_columns", *KEYS)

    def reset(self, courses: Courses, population_size: int) -> BirdState:
        y, gap_tops = self.units.start_y, self.window_gap_tops(courses, 0)
        past = self.frame_stack.blank(courses.seeds)
        values = {"y": y, "speed": 0, "flaps": 0, "gap_tops": gap_tops, **past}
        return BirdState.start(courses, population_size, **values)

    def step(self, state: BirdState, action: Tensor) -> BirdState:
        u = self.units
        speed = torch.where(action.bool(), u.flap_speed, state.speed + u.gravity)
        y = state.y + speed

        if not u.ceiling_kills:
            y, speed = y.clamp(min=u.ceiling), speed.masked_fill(y < u.ceiling, 0)

        before = pipes_at(u, state.time)
        pipes, gap_tops = move(u, before), state.gap_tops
        if before.x <= u.score_x + u.pipe_speed:  # a pipe scores, and another comes into sight
            newest = self.window_gap_tops(state.courses, pipes.score)[state.course, -1:]
            gap_tops = torch.cat([gap_tops[..., 1:], newest], dim=-1)

        cause, inside = torch.full_like(y, ALIVE), in_a_pipe(u, pipes)
        depth = y - gap_tops[..., uncleared(u, pipes) - self.window.start]
        cause.masked_fill_((depth < u.safe_min) & inside, UPPER_PIPE)
        cause.masked_fill_((depth > u.safe_max) & inside, LOWER_PIPE)
        if u.ceiling_kills:
            cause.masked_fill_(y < u.ceiling, CEILING)
        cause.masked_fill_(y > u.floor, FLOOR)

        past = (
            None if state.past is None else self.frame_stack.push(state.past, self.picture(state))
        )
        counted = {} if state.flaps is None else {"flaps": state.flaps + action.bool()}
        state = state.advanced(cause=cause, y=y, speed=speed, **counted)
        return replace(state, gap_tops=gap_tops, past=past)

    def observe(self, state: BirdState) -> Tensor:
        if self.observation == "view":
            return self.frame_stack.seen(state.past, self.picture(state))
        return self.senses(state, pipes_at(self.units, state.time))

    def picture(self, state: BirdState) -> Tensor:
        gap_tops = dict(zip(self.window, state.gap_tops.unbind(-1), strict=True))
        return view.draw(self, self.camera, state.y, pipes_at(self.units, state.time), gap_tops)

    def senses(self, state: BirdState, pipes: Pipes) -> Tensor:
        """Any other observation than the view, with the pipes at this place."""
        u, y, speed = self.units, state.y, state.speed

        def gap_top(offset: int = 0) -> Tensor:
            return state.gap_tops[..., self.window.index(offset)]

        def ratio(length: Tensor, whole: float) -> Tensor:
            # A product, since devices differ in how they divide by a constant.
            return length * (1 / whole)

        def for_everyone(number: int) -> Tensor:
            return torch.full_like(y, number)

        if self.observation == "frame":
            grid, lefts = self.grid, frame.left_columns(u, self.grid, pipes, self.window)
            gaps = frame.gap_row(u, grid, state.gap_tops).int()
            return frame.draw(grid, frame.bird_row(u, grid, y), lefts, gaps)[:, :, None]
        if self.observation == "features":
            values = [
                ratio(y, u.height),
                ratio(speed, -2.5 * u.flap_speed).clamp_(-1, 1),
                ratio(for_everyone(pipes.x - u.bird_x), u.width),
                ratio(gap_top(), u.height),
                ratio(gap_top() + u.gap, u.height),
            ]
        elif self.observation == "lookahead":
            values = [
                ratio(y - gap_top() - u.safe_middle, u.gap),
                ratio(speed, -u.flap_speed),
                ratio(for_everyone(pipes.x - u.bird_x), u.spacing),
                ratio(gap_top(1) - gap_top(), u.gap),
                ratio(y, u.height),
                for_everyone(pipes.x <= u.danger_max).float(),
            ]
        else:
            values = [
                ratio(for_everyone(pipes.x + u.pipe_width), 3.5 * u.unit).clamp_(-200, 200),
                ratio(y - gap_top() - u.safe_middle, 4.0 * u.unit).clamp_(-200, 200),
            ]
        return torch.stack(values, dim=-1)

    def outcome(self, state: BirdState) -> Outcome:
        u, steps = self.units, state.steps.long()
        score = score_after(u, steps)
        flown = steps * u.pipe_speed
        across = u.first_pipe_x + score * u.spacing - flown + (u.pipe_width - u.bird_x)
        down = self.gap_top(state.courses, state.course, score) + u.safe_middle - state.y
        counters = {
            "miss": down.abs() * (1 / u.gap),
            "distance": flown.double() / u.unit,
            "gap_distance": (across * across + down.long() ** 2).double().sqrt() / u.unit,
        }
        if state.flaps is not None:  # a subclass's `reset` may leave it out
            counters["flaps"] = state.flaps.long()
        return Outcome(score, steps, state.cause, counters)

    def gap_top(self, courses: Courses, course: Tensor, pipe: Tensor) -> Tensor:
        u = self.units
        return (u.gap_top_min + u.gap_top_step * courses.draw(course, pipe, u.gap_choices)).int()

    def window_gap_tops(self, courses: Courses, score: int) -> Tensor:
        """The gap tops of the pipes near this one: [E, len(window)]. None is before pipe 0."""
        device = courses.seeds.device
        pipes = score + torch.arange(self.window.start, self.window.stop, device=device)
        course = torch.arange(len(courses), device=device)
        return self.gap_top(courses, course[:, None], pipes.clamp(min=0))

    @functools.cached_property
    def window(self) -> range:
        """The pipes that can be seen or hit, as offsets from the next one."""
        if self.observation == "frame":
            behind, ahead = frame.reach(self.units, self.grid)
            return range(-max(behind, 1), ahead + 1)
        if self.observation == "view":
            return range(-1, view.pipes_ahead(self, self.camera) + 1)
        return range(-1, 2 if self.observation == "lookahead" else 1)

    @functools.cached_property
    def grid(self) -> frame.Grid:
        return frame.Grid.of(self)

    @functools.cached_property
    def camera(self) -> view.Camera:
        return view.Camera.of(self)

    @functools.cached_property
    def frame_stack(self) -> FrameStack:
        frames = self.past_frames * (self.observation == "view")
        return FrameStack((1, self.view_rows, self.view_columns), frames, self.steps_apart)

    @property
    def observation_shape(self) -> tuple[int, ...]:
        if self.observation == "view":
            return self.frame_stack.shape
        if self.observation == "frame":
            return (1, self.frame_rows, self.frame_columns)
        return (len(self.observation_names),)

    @property
    def observation_names(self) -> tuple[str, ...]:
        return OBSERVATIONS[self.observation]
