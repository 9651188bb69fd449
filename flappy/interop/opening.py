"""Opening a champion or a recording, whether we or neurosnake wrote it."""

from pathlib import Path

from flappy.config import jobs
from flappy.config.schema import Config
from flappy.errors import BadInput, blaming
from flappy.interop import neurosnake
from flappy.networks import Population
from flappy.runs import checkpoints, folder, pt_files, recordings
from flappy.runs.listing import CHAMPION
from flappy.runs.recordings import Recording
from flappy.system import files


def open_champion(run: str | None, check_rules: bool = True) -> tuple[Config, Population, Path]:
    """The config, the champion and the file that RUN means; with None, the newest run's."""
    path = folder.find_champion(run)
    if not path.exists() and path.name == CHAMPION:
        path = next(path.parent.glob(neurosnake.BRAIN), path)
    with blaming(path):
        content = pt_files.load(path)
        if neurosnake.is_brain(content):
            config = jobs.fresh({"experiment": "neurosnake"}).config
            content = checkpoints.champion_content(config, neurosnake.read_brain(content))
    return *checkpoints.champion_in(content, path, check_rules), path


def open_recording(path: Path) -> Recording:
    with blaming(path):
        content = recordings.read(path)
        if neurosnake.is_game(content):
            return neurosnake.read_game(content)
        return Recording.from_content(content)


def check_recording_destination(path: Path) -> None:
    """Refuse to replace anything but another recording."""
    files.check_destination(path, ".json")
    try:
        if path.exists():
            open_recording(path)
    except BadInput:
        raise BadInput(f"{path} exists and is not a recording; choose another name") from None


def save_recording(recording: Recording, path: Path) -> None:
    """Write it in neurosnake's format if neurosnake can play it, and otherwise in ours."""
    check_recording_destination(path)
    theirs = neurosnake.can_play(recording.game)
    recordings.write(path, neurosnake.write_game(recording) if theirs else recording.content())
