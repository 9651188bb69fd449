"""The rules together with everything optional that Snake offers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from torch import Tensor

from flappy.errors import BadInput
from flappy.games.courses import Courses
from flappy.games.extras import Measure, Rollout
from flappy.games.scenes import Scene
from flappy.games.snake import scene, senses
from flappy.games.snake.rollout import SnakeRollout
from flappy.games.snake.rules import SnakeRules, SnakeState
from flappy.games.snake.settings import SELF, STARVED, STRAIGHT, TURNS
from flappy.games.state import WON, Outcome
from flappy.policies import Policy

_ARROWS = ("right", "down", "left", "up")  # by heading


@dataclass(frozen=True)
class Snake(SnakeRules):
    death_words = "hit the {}"
    controls = "the arrows steer"

    def observe(self, state: SnakeState) -> Tensor:
        return senses.observe(self, state)

    def scene(self, state: SnakeState) -> Scene:
        return scene.scene(self, state)

    def describe(self, state: SnakeState) -> dict[str, float]:
        (x, y), (food_x, food_y) = (self.position(int(c[0, 0])) for c in (state.head, state.food))
        hunger = int(state.hunger[0, 0])
        return {"x": x, "y": y, "food x": food_x, "food y": food_y, "hunger": hunger}

    def steer(self, state: SnakeState, tapped: str | None, held: Collection[str]) -> int:
        """An arrow is a direction on the screen. One that points backward does nothing."""
        if tapped not in _ARROWS:
            return STRAIGHT
        turn = (_ARROWS.index(tapped) - int(state.heading[0, 0])) % 4
        return TURNS.index(turn) if turn in TURNS else STRAIGHT

    def rollout(self, policy: Policy, courses: Courses) -> Rollout:
        return SnakeRollout(self, policy, courses)

    def course_draws(self, values: Sequence[float]) -> list[int]:
        """The food's cells."""
        cells = super().course_draws(values)
        if not all(self.on_board(*self.position(cell)) for cell in cells):
            raise BadInput("course puts food off the board")
        return cells

    def fate(self, cause: int) -> str:
        fates = {WON: "filled the board", SELF: "ran into itself", STARVED: "starved"}
        return fates.get(cause) or super().fate(cause)

    def survival(self, max_steps: int) -> str:
        may_be_cut_off = max_steps < self.area * self.hunger_limit
        return self.fate(WON) + f" or {super().survival(max_steps)}" * may_be_cut_off

    def death_circumstances(self, courses: Courses, outcome: Outcome) -> dict[str, Measure]:
        return {"length": Measure("the snake's length", outcome.score.double() + 1)}
