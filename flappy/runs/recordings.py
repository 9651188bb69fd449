"""Recordings: one game as JSON, which replays the same on any machine."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import torch

from flappy.config import AnyGame
from flappy.engines.base import Stretch
from flappy.errors import BadInput
from flappy.games.base import Game
from flappy.games.courses import MAX_TEST_SEED, Courses
from flappy.policies import Actions
from flappy.runs import files
from flappy.runs.checkpoints import blaming
from flappy.settings import Between, dump, parse

FORMAT = 1
MAX_STEPS = 100_000_000


@dataclass(frozen=True)
class Recording:
    game: AnyGame
    seed: Annotated[int, Between(0, MAX_TEST_SEED)]
    course: tuple[float, ...]  # its first draws, in the game's terms; the seed gives the rest
    actions: Annotated[str, Between(1, MAX_STEPS)]  # a digit a step

    def __post_init__(self) -> None:
        digits = "".join(map(str, range(len(self.game.actions))))
        if set(self.actions) - set(digits):
            raise BadInput(f"actions must be made of the digits {digits}")
        self.game.course_draws(self.course)

    @staticmethod
    def of(game: Game, seed: int, course: list[float], trace: Iterable[Stretch]) -> "Recording":
        digits = b"".join((stretch.actions + ord("0")).numpy().tobytes() for stretch in trace)
        return Recording(game, seed, tuple(course), digits.decode())

    def courses(self) -> Courses:
        return Courses.test(1, self.seed).scripted([self.game.course_draws(self.course)])

    def policy(self) -> Actions:
        digits = np.frombuffer(self.actions.encode(), np.uint8)
        return Actions(torch.from_numpy(digits - ord("0"))[None])


def is_recording(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".json" and not Path(path).is_dir()


def check_destination(path: Path) -> None:
    """A recording replaces only another recording."""
    if not is_recording(path):
        raise BadInput(f"{path}: a recording's name must end in .json")
    if path.exists():
        try:
            load(path)
        except BadInput:
            raise BadInput(f"{path} exists and is not a recording; choose another name") from None


def save(recording: Recording, path: Path) -> None:
    check_destination(path)
    files.write(path, (json.dumps({"format": FORMAT, **dump(recording)}, indent=2) + "\n").encode())


def load(path: Path) -> Recording:
    with blaming(path):
        if not path.is_file():
            raise BadInput("no such file")
        if path.stat().st_size > 2 * MAX_STEPS:
            raise BadInput("too large for a recording")
        try:
            content = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise BadInput(f"not valid JSON: {error}") from None
        version = content.pop("format", None) if isinstance(content, dict) else None
        if type(version) is int and version > FORMAT:
            raise BadInput(f"it has the newer format {version}, and this flappy reads {FORMAT}")
        if version != FORMAT:
            raise BadInput("not a flappy recording")
        return parse(Recording, content)
