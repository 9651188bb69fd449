"""A run's champions as they were at generations 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30...

There are ten for each tenfold of generations, so even the longest run keeps fewer than ninety.
"""

import re
from pathlib import Path

from flappy.runs import checkpoints
from flappy.runs.behaviour import Behaviour
from flappy.runs.report import Snapshot

FOLDER = "milestones"
_LEADING_DIGITS = ("1", "12", "15", "2", "25", "3", "4", "5", "6", "8")
_NAME = re.compile(r"generation_([1-9][0-9]{0,9})\.pt")


def is_milestone(generation: int) -> bool:
    return str(generation).rstrip("0") in _LEADING_DIGITS


def path(run: Path, generation: int) -> Path:
    return run / FOLDER / f"generation_{generation}.pt"


def save(run: Path, snapshot: Snapshot, behaviour: Behaviour) -> None:
    (run / FOLDER).mkdir(exist_ok=True)
    checkpoints.save_champion(path(run, snapshot.totals.generations), snapshot, behaviour)


def kept(run: Path) -> dict[int, Path]:
    """The files by generation, in order."""

    found = ((_NAME.fullmatch(file.name), file) for file in run.glob(f"{FOLDER}/*.pt"))
    return dict(sorted((int(match[1]), file) for match, file in found if match))


def forget_after(run: Path, generation: int) -> None:
    """Remove those that a crash has left ahead of the checkpoint. The run makes them again."""

    for later, file in kept(run).items():
        if later > generation:
            file.unlink()
