"""The rules of Flappy Bird, together with the interfaces that it offers."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from flappy.errors import BadInput
from flappy.games import Goal, Outcome
from flappy.games.authorship import has_our_rules
from flappy.games.bird import bounds, forensics, look_up, scene
from flappy.games.bird.pilots import PILOTS
from flappy.games.bird.pipes import score_after
from flappy.games.bird.rules import BirdRules, BirdState
from flappy.games.courses import UNSCRIPTED, Courses
from flappy.games.interfaces import LookUp, Measure
from flappy.games.registry import register
from flappy.games.view import unused_view_keys
from flappy.games.wording import plain_fate
from flappy.networks import Network

_DRILL_PIPES = 7
_HARD_PIPES = 128  # after these, a hard course goes on as a random one


@register("bird")
@dataclass(frozen=True)
class FlappyBird(BirdRules):
    pilots = tuple(PILOTS)
    shares_a_field = True
    describe, scene = scene.describe, scene.scene
    observation_bounds = bounds.observation_bounds
    controls = "space flaps"

    @property
    def survivors_tie(self) -> bool:
        return has_our_rules(self)

    def solved_when(self, max_steps: int) -> Goal | None:
        """Never die, if there is time to fly through a pipe."""
        if not has_our_rules(self):
            return super().solved_when(max_steps)
        u = self.units
        through = u.first_pipe_x - max_steps * u.pipe_speed < u.danger_min
        return Goal(survive=True) if through else None

    def unused_keys(self) -> dict[str, str]:
        if not has_our_rules(self):
            return {}
        frame = () if self.observation == "frame" else ("frame_rows", "frame_columns")
        unused = dict.fromkeys(frame, "game.observation is not frame")
        return unused | unused_view_keys(self)

    def fate(self, cause: int) -> str:
        return plain_fate(self, cause, "hit the {}")

    def steer(self, state: BirdState, tapped: str | None, held: Collection[str]) -> int:
        return int(tapped in ("space", "up"))

    def advise(self, pilot: str, state: BirdState) -> Tensor:
        return PILOTS[pilot](self, state).long()

    def look_up(self, network: Network) -> LookUp:
        return look_up.look_up(self, network)

    def hardened(self, courses: Courses, count: int, max_steps: int) -> Courses:
        """Make each gap the highest, the lowest or a random one, with equal chances.

        Birds trained on extreme gaps alone fall into step with them, and still die when they come
        to a steep drop from an ordinary gap.
        """
        choices = self.units.gap_choices
        pipes = min(score_after(self.units, max_steps) + self.window.stop, _HARD_PIPES)
        draws = courses.draw(torch.arange(count)[:, None], torch.arange(pipes), 3 * choices)
        script = torch.full((len(courses), pipes), UNSCRIPTED)
        script[:count] = (draws - choices).clamp(0, choices - 1)
        return Courses(courses.seeds, script)

    @property
    def drill_steps(self) -> int:
        u = self.units
        return (u.first_pipe_x + (_DRILL_PIPES - 1) * u.spacing - u.danger_min) // u.pipe_speed + 1

    def death_circumstances(self, courses: Courses, outcome: Outcome) -> dict[str, Measure]:
        drops = forensics.drops(self, courses, outcome)
        explain = functools.partial(forensics.explain_drops, self)
        title = "drop from the gap before"
        return {"drop": Measure(title, drops, "{:+g}".format, explain, "at the first pipe")}

    def course_values(self, draws: Sequence[int]) -> list[float]:
        """Gap tops."""
        tops = [self.gap_top_min + draw * self.gap_top_step for draw in draws]
        return [int(top) if top.denominator == 1 else float(top) for top in tops]

    def course_draws(self, values: Sequence[float]) -> list[int]:
        draws = [round((top - self.gap_top_min) / self.gap_top_step) for top in values]
        for top, draw, nearest in zip(values, draws, self.course_values(draws), strict=True):
            if top != nearest or not 0 <= draw < self.units.gap_choices:
                raise BadInput(f"{top:g} is not a gap top of {self.name}")
        return draws
