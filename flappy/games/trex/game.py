"""The rules together with everything optional that T-Rex offers."""

from collections.abc import Collection
from dataclasses import dataclass

import torch

from flappy.games.courses import Courses
from flappy.games.extras import Measure, Rollout
from flappy.games.rollout import next_action
from flappy.games.scenes import Scene
from flappy.games.state import Outcome
from flappy.games.trex import scene
from flappy.games.trex.rollout import TrexRollout
from flappy.games.trex.rules import TrexRules, TrexState
from flappy.games.trex.settings import DUCK, JUMP, RUN, WIDTH, X, Y
from flappy.games.trex.shapes import BIRD, BIRD_YS
from flappy.policies import Pilot, Policy

_OBSTACLES = (
    *("1 small cactus", "2 small cacti", "3 small cacti"),
    *("1 large cactus", "2 large cacti", "3 large cacti"),
    *("low bird", "middle bird", "high bird"),
)


@dataclass(frozen=True)
class Trex(TrexRules):
    pilots = ("timer",)
    shares_a_field = survivors_tie = True
    death_words = "hit the {}"
    controls = "space or up jumps, down ducks"

    def scene(self, state: TrexState) -> Scene:
        return scene.scene(self, state)

    def describe(self, state: TrexState) -> dict[str, float]:
        x, y, width = state.obstacles[0, 0, 0, [X, Y, WIDTH]].tolist()
        dino = {"y": int(state.y[0, 0]), "speed": int(self.speed(state)[0, 0]) / 1000}
        return dino | {"obstacle x": x, "its y": y, "its width": width}

    def steer(self, state: TrexState, tapped: str | None, held: Collection[str]) -> int:
        keys = {tapped, *held}
        return DUCK if "down" in keys else JUMP if keys & {"space", "up"} else RUN

    def advise(self, pilot: str, state: TrexState) -> int:
        rollout = TrexRollout(self, Pilot(pilot), state.courses)
        for name in rollout.tensors():
            rollout.episodes[name][0] = getattr(state, name)[0, 0].numpy()
        return next_action(rollout, state.time)

    def rollout(self, policy: Policy, courses: Courses) -> Rollout:
        return TrexRollout(self, policy, courses)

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
