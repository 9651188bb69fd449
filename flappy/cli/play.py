"""`flappy play`"""

import itertools
import random
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from flappy.cli import overrides
from flappy.cli.shell import announcing_compilation, check_a_window_can_open, command
from flappy.config import jobs
from flappy.config.compose import Settings
from flappy.config.schema import RANDOM, Config, observation_keys
from flappy.config.stored import check_same_network, for_evaluation
from flappy.config.yaml_files import PYTHON_GAMES, options
from flappy.errors import BadInput
from flappy.games import Courses, Game, wording
from flappy.games.interfaces import pilots
from flappy.games.sides import own_outcome, sides
from flappy.interop import decisions
from flappy.interop.opening import open_champion, with_opponent
from flappy.networks import Pilot, Population
from flappy.render.human_game import HumanGame
from flappy.runs import folder
from flappy.system import files, interrupts
from flappy.system.text import counted, number, say

_FRESH_SEEDS = range(10**7, 10**9)  # far past those on which an imitator is tested


def main(given: Namespace) -> None:
    name, ghost, record, seed = given.game, given.ghost, given.record, given.seed
    config, pilot, default = _config_and_pilot(name, given.pilot, given.against)
    changed = for_evaluation(config, _rules(given.set), None)
    if isinstance(pilot, Population):
        check_same_network(config, changed, "for a trained network")
    against = given.against or (RANDOM if sides(config.game) else None)
    game, opponent = changed.game, with_opponent(changed, against).opponent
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
        HumanGame(game, Courses.test(1), pilot, opponent=opponent).step(None, (), piloted=True)
    pilot_name = pilot and (f"the {pilot.name}" if isinstance(pilot, Pilot) else "the champion")
    with interrupts.raising(), window.opened(f"flappy: {game.name}") as screen:
        player = play_window.PlayWindow(screen, pilot_name or None, given.speed)
        for course in itertools.count(random.choice(_FRESH_SEEDS) if seed is None else seed):
            episode = HumanGame(game, Courses.test(1, course), pilot, ghost, noted, opponent)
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


def _rules(words: list[str]) -> Settings:
    changes = overrides.read(words)[0]
    if others := [key for key in changes if not key.startswith("game.")]:
        raise BadInput(f"--set changes game.* here; not {others[0]}")
    return changes


def _config_and_pilot(
    name: str, who: str | None, against: str | None
) -> tuple[Config, Population | Pilot | None, Game]:
    """The config of any run that takes part, the pilot, and the game as it usually observes."""
    if name in PYTHON_GAMES:
        raise BadInput(f"game={name} can be replayed, but not played from the keyboard")
    is_a_run = who is not None and folder.find(who).exists()
    if not is_a_run and against in (None, RANDOM):
        config = jobs.fresh({"game": name}).config
        default = config.game
    else:
        config, champion, path = open_champion(who if is_a_run else against)
        if config.game.name != name:
            raise BadInput(f"{path} plays {config.game.name}, not {name}")
        default = jobs.fresh({"game": name}).config.game if name in options("game") else config.game
    if is_a_run:
        return config, champion, default
    known = pilots(config.game)
    if who is not None and who not in known:
        listed = ", ".join(known) or "none"
        raise BadInput(f"--pilot {who} is no run, and no pilot of {name}, which has {listed}")
    return config, (Pilot(who or known[-1]) if known else None), default


def _report(episode: HumanGame, course: int, path: Path | None, noted: Game | None) -> None:
    if not episode.state.time:
        return
    score, written = own_outcome(episode.game, episode.state).score[0, 0].item(), ""
    if path and noted:
        made = episode.decisions()
        decisions.append(path, noted, made)
        written = f"; added {counted(len(made.pressed), 'decision')} to {path}"
    result = f"{wording.score_name(episode.game)} {number(score)}"
    say(f"{episode.game.name}, seed {course}: {result}{written}")
