"""Recordings: one game as JSON, which replays the same on any machine."""

import itertools
import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from flappy.config.sections import AnyGame
from flappy.engines import Engine, Segment, make_engine
from flappy.errors import BadInput
from flappy.games import Game, Outcome
from flappy.games.actions import action_shape
from flappy.games.authorship import has_our_rules
from flappy.games.courses import MAX_TEST_SEED, Courses
from flappy.games.sides import sides
from flappy.networks import Actions
from flappy.parsing.checked import Checked, parse
from flappy.parsing.plain import dump
from flappy.system import files

FORMAT = 1
MAX_STEPS = 100_000_000
MAX_NUMBERS = 4_000_000  # of continuous actions, so that the file stays small enough to read
_SOME = Field(min_length=1, max_length=MAX_STEPS)


@dataclass(frozen=True)
class Ending(Checked):
    score: int | float
    steps: int
    cause: int

    @staticmethod
    def of(outcome: Outcome) -> "Ending":
        return Ending(outcome.score.item(), int(outcome.steps), int(outcome.cause))


@dataclass(frozen=True)
class Recording(Checked):
    game: AnyGame
    seed: Annotated[int, Field(ge=0, le=MAX_TEST_SEED)]
    course: tuple[float, ...]  # its first draws, in the game's terms; the seed gives the rest
    # In digits, as many a step as the last action needs; or a list for each step, if continuous.
    # A game of two has the first player's and then the second's, as if those were two steps.
    actions: Annotated[str, _SOME] | Annotated[list[list[float]], _SOME]
    ending: Ending | None = None
    engine: Literal["tensor", "fused", "gym"] = "tensor"  # that played it

    def __post_init__(self) -> None:
        width, count = _digits(self.game), len(self.game.actions)
        if self.game.action_bounds:
            lists = not isinstance(self.actions, str) and set(map(len, self.actions)) == {count}
            if not lists or not self._listed().isfinite().all():
                raise BadInput(f"actions must hold a list of {count} numbers for each step")
        else:
            digits = isinstance(self.actions, str) and re.fullmatch("[0-9]+", self.actions)
            if not digits or len(self.actions) % width or self._listed().max() >= count:
                raise BadInput(f"actions must be made of digits, from {0:0{width}} to {count - 1}")
        if sides(self.game) and len(self._listed()) % 2:
            raise BadInput("actions must hold both players' for each step")
        self.courses()

    @staticmethod
    def of(engine: Engine, seed: int, course: list[float], trace: Iterable[Segment]) -> "Recording":
        game, parts = engine.game, []
        for segment in trace:
            parts.append(_written(game, segment.actions[:, 0, 0].flatten(0, len(sides(game)))))
        actions = list(itertools.chain(*parts)) if game.action_bounds else "".join(parts)
        name: Any = engine.name
        return Recording(
            game, seed, tuple(course), actions, Ending.of(game.outcome(segment.end)), name
        )

    @staticmethod
    def from_content(content: Any) -> "Recording":
        version = content.pop("format", None) if isinstance(content, dict) else None
        files.check_format(version, FORMAT, "recording")
        return parse(Recording, content)

    def content(self) -> dict[str, Any]:
        return {"format": FORMAT, **dump(self)}

    @property
    def steps(self) -> int:
        width = 1 if self.game.action_bounds else _digits(self.game)
        return len(self.actions) // width // math.prod(sides(self.game))

    def courses(self) -> Courses:
        if hasattr(self.game, "course_draws"):
            return Courses.test(1, self.seed).scripted([self.game.course_draws(self.course)])
        if not all(0 <= value < 2**24 and value % 1 == 0 for value in self.course):
            raise BadInput("course must hold whole numbers, from 0 up")
        return Courses.test(1, self.seed).scripted([list(map(int, self.course))])

    def replayer(self) -> Engine:
        """An engine that rounds as the one that played did. Our arcade games have no floats."""
        fields = self.game.reset(self.courses(), 1).tensors().values()
        whole = has_our_rules(self.game) and not any(map(torch.is_floating_point, fields))
        exact = self.engine != "tensor" or whole
        return make_engine(self.game, self.policy(), "auto" if exact else "tensor", "cpu")

    def policy(self) -> Actions:
        return Actions(self._listed().view(1, -1, *action_shape(self.game)))

    def _listed(self) -> Tensor:
        if isinstance(self.actions, str):
            return Actions.of(self.actions, _digits(self.game)).actions[0]
        return torch.tensor(self.actions, dtype=torch.float32)


def most_steps(game: Game) -> int:
    """The longest game that can be recorded."""
    return (MAX_NUMBERS if game.action_bounds else MAX_STEPS) // math.prod(action_shape(game))


def _written(game: Game, actions: Tensor) -> Any:
    if game.action_bounds:
        return dump(actions.numpy())  # in the fewest digits that give the same float32
    digits = actions[:, None] // 10 ** torch.arange(_digits(game)).flip(0) % 10 + ord("0")
    return digits.byte().numpy().tobytes().decode()


def _digits(game: Game) -> int:
    return len(str(len(game.actions) - 1))


def is_recording(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".json" and not Path(path).is_dir()


def write(path: Path, content: dict[str, Any]) -> None:
    files.write(path, (json.dumps(content, indent=2) + "\n").encode())


def read(path: Path) -> Any:
    if not path.is_file():
        raise BadInput("no such file")
    if path.stat().st_size > 2 * MAX_STEPS:
        raise BadInput("too large for a recording")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BadInput(f"cut short, or not valid JSON: {error}") from None
