"""`flappy play`"""

import itertools
import random
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from flappy.cli.shell import announcing_compilation, check_a_window_can_open, command
from flappy.config import jobs
from flappy.config.schema import observation_keys
from flappy.config.yaml_files import PYTHON_GAMES, options
from flappy.errors import BadInput
from flappy.games import Courses, Game, wording
from flappy.games.interfaces import pilots
from flappy.interop import decisions
from flappy.interop.opening import open_champion
from flappy.networks import Pilot, Population
from flappy.render.human_game import HumanGame
from flappy.runs import folder
from flappy.system import files, interrupts
from flappy.system.text import counted, number, say

_FRESH_SEEDS = range(10**7, 10**9)  # far past those on which an imitator is tested


def main(given: Namespace) -> None:
    name, ghost, record, seed = given.game, given.ghost, given.record, given.seed
    game, pilot, default = _game_and_pilot(name, given.pilot)
    if ghost and pilot is None:
        raise BadInput(f"--ghost needs --pilot RUN, since {name} has no pilot of its own")
    path, noted = None, None
    if record is not None:
        seen = {key: getattr(default, key) for key in observation_keys(game) if hasattr(game, key)}
        path, noted = folder.expand(record), replace(game, **seen)
        files.check_destination(path, ".csv", ".tsv", ".txt")
        decisions.check_appendable(path, noted)
    check_a_window_can_open()
    from flappy.render import play_window, window

    with announcing_compilation():  # now, and not in the middle of a game
        HumanGame(game, Courses.test(1), pilot).step(None, (), piloted=True)
    pilot_name = pilot and (f"the {pilot.name}" if isinstance(pilot, Pilot) else "the champion")
    with interrupts.raising(), window.opened(f"flappy: {game.name}") as screen:
        player = play_window.PlayWindow(screen, pilot_name or None, given.speed)
        for course in itertools.count(random.choice(_FRESH_SEEDS) if seed is None else seed):
            episode = HumanGame(game, Courses.test(1, course), pilot, ghost, noted)
            try:
                finished = player.play(episode)
            finally:
                with interrupts.deferred():
                    _report(episode, course, path, noted)
            if not finished or not player.again(episode):
                break
    if path and path.exists():
        own = f"{name}_imitation" in options("experiment")
        recipe = (
            [f"experiment={name}_imitation"] if own else ["experiment=imitation", f"game={name}"]
        )
        say(f"Imitate it:  {command('flappy', 'train', *recipe, f'data={path}')}")


def _game_and_pilot(name: str, who: str | None) -> tuple[Game, Population | Pilot | None, Game]:
    """The game as the pilot sees it, the pilot, and the game with its default observation."""
    if name in PYTHON_GAMES:
        raise BadInput(f"game={name} can be replayed, but not played from the keyboard")
    if who is None or not folder.find(who).exists():
        game = jobs.fresh({"game": name}).config.game
        if who is not None and who not in pilots(game):
            known = ", ".join(pilots(game)) or "none"
            raise BadInput(f"--pilot {who} is no run, and no pilot of {name}, which has {known}")
        return game, (Pilot(who or pilots(game)[-1]) if pilots(game) else None), game
    config, champion, path = open_champion(who)
    if config.game.name != name:
        raise BadInput(f"{path} plays {config.game.name}, not {name}")
    default = jobs.fresh({"game": name}).config.game if name in options("game") else config.game
    return config.game, champion, default


def _report(episode: HumanGame, course: int, path: Path | None, noted: Game | None) -> None:
    if not episode.state.time:
        return
    score, written = episode.game.outcome(episode.state).score[0, 0].item(), ""
    if path and noted:
        made = episode.decisions()
        decisions.append(path, noted, made)
        written = f"; added {counted(len(made.pressed), 'decision')} to {path}"
    result = f"{wording.score_name(episode.game)} {number(score)}"
    say(f"{episode.game.name}, seed {course}: {result}{written}")
