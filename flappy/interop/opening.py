"""Opening a champion or a recording, whether we or neurosnake wrote it."""

from dataclasses import replace
from pathlib import Path

from flappy.config import jobs
from flappy.config.schema import RANDOM, Config
from flappy.config.sections import Rival
from flappy.errors import BadInput, blaming
from flappy.games import Game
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


def with_opponent(config: Config, against: str | None) -> Config:
    """The config with RUN's champion, or `random`, as its fixed opponent. None changes nothing."""
    if against is None:
        return config
    config = replace(config, against=against, rival=None)
    if against == RANDOM:
        return config
    theirs, champion, path = open_champion(against)
    check_same_game(config.game, theirs.game, f"the opponent {path}")
    return replace(config, rival=Rival(theirs.model, theirs.senses, champion.genomes[0]))


def check_same_game(game: Game, other: Game, who: str) -> None:
    """Refuse a player of the `other` game, unless it sees and acts as this one's do."""
    related = isinstance(game, type(other)) or isinstance(other, type(game))
    if not (related or game.kind == other.kind):
        raise BadInput(f"{who} plays {other.name}, not {game.name}")
    for key in ("observation_shape", "observation_names", "actions"):
        if tuple(getattr(game, key)) != tuple(getattr(other, key)):
            raise BadInput(f"{who} plays {other.name} with another `{key}`")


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
