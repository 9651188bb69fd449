"""The rules of Snake, together with the interfaces that it offers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from flappy.errors import BadInput
from flappy.games import WON, Courses, Goal, Outcome
from flappy.games.authorship import has_our_rules
from flappy.games.interfaces import Measure
from flappy.games.registry import register
from flappy.games.snake import scene, senses
from flappy.games.snake.rules import SnakeState
from flappy.games.snake.settings import FATAL, SELF, STARVED, STRAIGHT, TURNS, VIEW_KEYS
from flappy.games.view import unused_view_keys
from flappy.games.wording import plain_fate

_ARROWS = ("right", "down", "left", "up")  # by heading


@register("snake")
@dataclass(frozen=True)
class Snake(senses.SnakeSenses):
    scene = scene.scene
    controls = "the arrows steer"

    def solved_when(self, max_steps: int) -> Goal | None:
        """Fill the board, if there are steps enough."""
        if not has_our_rules(self):
            return super().solved_when(max_steps)
        return Goal(score=self.area - 1) if max_steps >= self.area - 1 else None

    def observation_bounds(self) -> tuple[Tensor, Tensor]:
        highs = {"fatal": FATAL, "path_length": 2, "length": 2, "hunger": 2}
        highs |= {"off_lane": FATAL, "blocked_sides": 2, "blocked_corners": 2}
        highs |= dict.fromkeys(("arrival", "late_detour"), 4)
        highs |= dict.fromkeys(("cut_size", "cut_wait"), 2 * self.area / self.hunger_limit)
        highs["food_wait"] = 2 * (self.area + 1) / self.hunger_limit
        high = torch.tensor([highs.get(name, 1.0) for name in self.observation_names] or [1.0])
        low = torch.full(self.observation_shape, -1.0 if self.observation == "view" else 0.0)
        return low, high.expand(self.observation_shape)

    def unused_keys(self) -> dict[str, str]:
        return unused_view_keys(self, VIEW_KEYS) if has_our_rules(self) else {}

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

    def course_draws(self, values: Sequence[float]) -> list[int]:
        """The food's cells."""
        cells = [int(value) for value in values]
        if cells != list(values) or not all(self.on_board(*self.position(c)) for c in cells):
            raise BadInput("course puts food off the board")
        return cells

    def fate(self, cause: int) -> str:
        fates = {WON: "filled the board", SELF: "ran into itself", STARVED: "starved"}
        return fates.get(cause) or plain_fate(self, cause, "hit the {}")

    def survival(self, max_steps: int, lasted: str) -> str:
        may_be_cut_off = max_steps < self.area * self.hunger_limit
        return f"{self.fate(WON)} or {lasted}" if may_be_cut_off else self.fate(WON)

    def death_circumstances(self, courses: Courses, outcome: Outcome) -> dict[str, Measure]:
        return {"length": Measure("the snake's length", outcome.score.double() + 1)}
