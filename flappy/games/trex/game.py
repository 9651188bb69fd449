"""The rules of T-Rex, together with the interfaces that it offers."""

from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from flappy.games import Courses, Goal, Outcome
from flappy.games.authorship import has_our_rules
from flappy.games.interfaces import Measure
from flappy.games.registry import register
from flappy.games.trex import scene
from flappy.games.trex.rules import TrexRules, TrexState, ahead, sizes
from flappy.games.trex.settings import DUCK, FIRST_OBSTACLE_FRAME, JUMP, OVERHEAD, RUN, WIDTH, X, Y
from flappy.games.trex.shapes import BIRD, BIRD_YS
from flappy.games.view import unused_view_keys
from flappy.games.wording import plain_fate

_OBSTACLES = (
    *("1 small cactus", "2 small cacti", "3 small cacti"),
    *("1 large cactus", "2 large cacti", "3 large cacti"),
    *("low bird", "middle bird", "high bird"),
)
_LEAD_FRAMES, _LEAD_PIXELS = 24, -30  # from the middle of the range that a grid search found safe
_FIRST_OBSTACLE_RUN = 700  # pixels, from where the widest one appears until it has gone by
# In the game's own units. At a speed of 30, a jump starts at -13 and rises less than 105.
_RANGES = {
    "distance": (-75, 600),
    "width": (17, 75),
    "height": (35, 50),
    "altitude": (0, 1),
    "clearance": (0, 50),
    "offset": (-0.8, 0.8),
    "next_distance": (0, 600),
    "dino_height": (0, 105),
    "velocity": (-14, 14),
    "jumping": (0, 1),
}


@register("trex")
@dataclass(frozen=True)
class Trex(TrexRules):
    pilots = ("timer",)
    shares_a_field = True
    scene = scene.scene
    controls = "space or up jumps, down ducks"

    @property
    def survivors_tie(self) -> bool:
        return has_our_rules(self)

    def solved_when(self, max_steps: int) -> Goal | None:
        """Never die, if there is time to pass an obstacle."""
        if not has_our_rules(self):
            return super().solved_when(max_steps)
        pixels = (max_steps - FIRST_OBSTACLE_FRAME) * int(self.start_speed)
        return Goal(survive=True) if pixels >= _FIRST_OBSTACLE_RUN else None

    def observation_bounds(self) -> tuple[Tensor, Tensor]:
        if self.observation == "view":
            return torch.zeros(self.observation_shape), torch.ones(self.observation_shape)
        ranges = _RANGES | {"speed": (float(self.start_speed), float(self.top_speed))}
        low, high = torch.tensor([ranges[name] for name in self.observation_names]).T
        units, rounding = torch.tensor(self.observation_units), 1e-6
        return low / units - rounding * low.abs() / units, high / units * (1 + rounding)

    def unused_keys(self) -> dict[str, str]:
        return unused_view_keys(self) if has_our_rules(self) else {}

    def fate(self, cause: int) -> str:
        return plain_fate(self, cause, "hit the {}")

    def describe(self, state: TrexState) -> dict[str, float]:
        x, y, width = state.obstacles[0, 0, 0, [X, Y, WIDTH]].tolist()
        dino = {"y": int(state.y[0, 0]), "speed": int(self.speed(state)[0, 0]) / 1000}
        return dino | {"obstacle x": x, "its y": y, "its width": width}

    def steer(self, state: TrexState, tapped: str | None, held: Collection[str]) -> int:
        keys = {tapped, *held}
        return DUCK if "down" in keys else JUMP if keys & {"space", "up"} else RUN

    def advise(self, pilot: str, state: TrexState) -> Tensor:
        """The timer jumps a fixed time before an obstacle's middle, unless that flies overhead."""
        nearest, _ = ahead(state, until_cleared=False)
        distance, width, _, clearance = sizes(nearest)
        lead = _LEAD_FRAMES * self.speed(state) // 1000 + _LEAD_PIXELS
        due = (distance + width // 2 < lead) & (clearance <= OVERHEAD)
        return torch.where((state.jumping > 0) | due, JUMP, RUN)

    def death_circumstances(self, courses: Courses, outcome: Outcome) -> dict[str, Measure]:
        kind, (first, top) = outcome.cause - 1, self.speeds
        height = (outcome.counters["obstacle_y"][..., None] < torch.tensor(BIRD_YS)).sum(-1)
        obstacle = 3 * kind + torch.where(
            kind == BIRD, height, outcome.counters["obstacle_count"] - 1
        )
        speed = (first + outcome.steps).clamp(max=top) // 1000
        return {
            "obstacle": Measure("obstacle", obstacle.double(), lambda v: _OBSTACLES[int(v)]),
            "speed": Measure("speed, rounded down", speed.double()),
        }
