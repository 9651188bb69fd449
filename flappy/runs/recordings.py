"""Recordings: one game as JSON, which replays the same on any machine."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from flappy import files
from flappy.config import AnyGame
from flappy.engines.base import Stretch
from flappy.errors import BadInput, blaming
from flappy.games.base import Game
from flappy.games.courses import MAX_TEST_SEED, Courses
from flappy.games.snake import neurosnake
from flappy.policies import Actions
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
        return Actions.of(self.actions)


def is_recording(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".json" and not Path(path).is_dir()


def check_destination(path: Path) -> None:
    """A recording replaces only another recording."""
    files.check_destination(path, ".json")
    if path.exists():
        try:
            load(path)
        except BadInput:
            raise BadInput(f"{path} exists and is not a recording; choose another name") from None


def save(recording: Recording, path: Path) -> None:
    check_destination(path)
    if neurosnake.can_write_game(recording.game):
        content = neurosnake.write_game(recording.game, recording.courses(), recording.actions)
    else:
        content = {"format": FORMAT, **dump(recording)}
    files.write(path, (json.dumps(content, indent=2) + "\n").encode())


def load(path: Path) -> Recording:
    with blaming(path):
        if not path.is_file():
            raise BadInput("no such file")
        if path.stat().st_size > 2 * MAX_STEPS:
            raise BadInput("too large for a recording")
        try:
            content = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise BadInput(f"cut short, or not valid JSON: {error}") from None
        if neurosnake.is_game(content):
            game, cells, digits = neurosnake.read_game(content)
            return Recording(game, 0, tuple(cells), digits)
        version = content.pop("format", None) if isinstance(content, dict) else None
        if type(version) is int and version > FORMAT:
            raise BadInput(f"it has the newer format {version}, and this flappy reads {FORMAT}")
        if version != FORMAT:
            raise BadInput("not a flappy recording")
        return parse(Recording, content)
