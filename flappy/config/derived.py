"""The values that no YAML file can state, because they depend on the game or on other settings.

Each comes with its reason, which `--cfg job` prints.
"""

from collections.abc import Collection, Iterator
from typing import Any

from flappy.config.compose import Composed, Settings
from flappy.config.sections import AnyGame, AnyModel, network_for
from flappy.engines import PythonGame
from flappy.evolution import cma
from flappy.evolution.archive import ArchiveSettings
from flappy.games import Game, wording
from flappy.games.registry import GAMES
from flappy.games.sides import sides
from flappy.gymnasium.environment import COUNTERS
from flappy.networks import Network
from flappy.parsing.checked import parse
from flappy.parsing.plain import as_written, changed, flatten
from flappy.plugins.lines import is_the_users

AUTOMATIC = (
    *("max_steps", "training_steps", "short_steps", "episodes", "enough_steps"),
    *("validation_episodes", "validation_steps", "test_episodes", "test_steps"),
    *("fitness", "normalise", "algo.decay", "algo.patience", "max_live_steps"),
)
_PAIRS = ("algo.crossover.elite_pair", "algo.crossover.best_pair")
# For an automatic number of courses: the steps to aim for, and the fewest and the most courses. It
# goes by steps and not by seconds, so that a run repeats on any machine.
_COURSES = {"validation": (50_000, 4, 200), "test": (100_000, 10, 1000)}
_STEPS_IN_MATCHES = 4800  # for each individual, since one win or loss tells little


def with_automatic_values(composed: Composed, typed: Collection[str] = ()) -> Composed:
    """The same job, with nothing left to decide. `typed` are the keys that the user has given."""
    data, changes = composed.data | {"game": _whole_game(composed.data)}, composed.changes
    if data["game"] != composed.data["game"]:  # what the game has filled in is no user's change
        changes = {k: v for k, v in changes.items() if not (k.startswith("game.") and v == "auto")}
    values, notes = {}, list(composed.notes)
    for key, value, reason in [*_for_auto(data), *_for_a_crossover(data, changes, typed)]:
        values[key] = value
        notes.append(f"{key}={as_written(value)}: {reason}")
    return composed._replace(data=changed(data, values), changes=changes, notes=tuple(notes))


def outgrows_its_algorithm(data: Settings, typed: Collection[str]) -> bool:
    """Whether game=gym's usual algorithm can't take this network, whose size no file can know."""
    if data["algo"].get("name") != "cma_fine" or any(key.startswith("algo") for key in typed):
        return False
    return _network(data, parse(AnyGame, data["game"])).size > cma.MAX_PARAMETERS


def _whole_game(data: Settings) -> Settings:
    section = data["game"]
    game: Any = GAMES.get(str(section.get("kind")), Game)
    # model=conv asks for a picture. A game that has only one observation is not asked.
    if section.get("observation") == "frame" and "observation" not in game.__dataclass_fields__:
        section = {key: value for key, value in section.items() if key != "observation"}
    if (
        section.get("kind") == "gym" and section.get("info") == "auto"
    ):  # game=gym reads the measures that it doesn't count itself
        own = ("score", "steps", *COUNTERS)
        section = section | {"info": [name for name in _measures(data) if name not in own]}
    if issubclass(game, PythonGame):
        return dict(game.completed(section, data.get("max_steps")))
    return section


def _measures(data: Settings) -> tuple[str, ...]:
    return parse(ArchiveSettings, data.get("archive", {}), "archive").measures


def _for_auto(data: Settings) -> Iterator[tuple[str, Any, str]]:
    if not (keys := [key for key in AUTOMATIC if flatten(data).get(key) == "auto"]):
        return
    game = parse(AnyGame, data["game"])
    returns, limit = wording.scores_returns(game), data.get("max_steps")
    if not (isinstance(limit, int) and limit > 0):
        limit = game.default_max_steps
    meanings: dict[str, tuple[Any, str]] = {
        "max_steps": (game.default_max_steps, "the game's own limit"),
        "fitness": ("progress", "our games' scores grow with the steps"),
        "algo.decay": (0.0, "as in the paper"),
        "algo.patience": (200, "its small steps make slow progress"),
        "max_live_steps": (None, "the generations are the budget"),
        "episodes": (8, "the usual number"),
        "enough_steps": (None, "every generation has all its courses"),
        "short_steps": (None, "training plays whole episodes"),
        "training_steps": (None, "training has the same limit as the test"),
        "normalise": (False, "the score is no return, and the actions are choices"),
    }
    if sides(game):
        meanings["fitness"] = "lead", "the game has two players"
        pairs = min(max(_STEPS_IN_MATCHES // (2 * limit), 4), 32)
        meanings["episodes"] = 2 * pairs, f"{_STEPS_IN_MATCHES:,} over max_steps, from 8 to 64"
    elif is_the_users(game.outcome.__module__):
        meanings["fitness"] = "score_then_steps", "the game has your own `outcome`"
    elif returns:
        meanings["fitness"] = "score", "the score is a return"
    if "normalise" in keys and (returns or game.action_bounds):
        meanings["normalise"] = True, "the score is a return, or the actions are continuous"
        if not _network(data, game).can_fold:
            meanings["normalise"] = False, "the scale can't be folded into this model"
    for use, (steps, fewest, most) in _COURSES.items():
        count = min(max(steps // limit, fewest), most)
        meanings[f"{use}_episodes"] = count, f"{steps:,} over max_steps, from {fewest} to {most:,}"
        meanings[f"{use}_steps"] = None, f"{use}_episodes is a fixed number"
        if f"{use}_episodes" in keys:
            meanings[f"{use}_steps"] = steps, f"{use}_episodes is auto"
    if isinstance(game, PythonGame):
        meanings |= game.usual_settings(limit)
        if isinstance(data.get("training_steps"), int):
            meanings["short_steps"] = None, "training_steps is set"
        if _measures(data):
            meanings["short_steps"] = None, "an archive needs episodes of one length"
    yield from ((key, *meanings[key]) for key in keys)


def _for_a_crossover(
    data: Settings, changes: Settings, typed: Collection[str]
) -> Iterator[tuple[str, Any, str]]:
    never_crosses = all(flatten(data).get(key) == 0 and key not in typed for key in _PAIRS)
    if "crossover" in changes and never_crosses:
        yield _PAIRS[0], 1.0, "your crossover would otherwise never be called"


def _network(data: Settings, game: Game) -> Network:
    return network_for(game, parse(AnyModel, data["model"]))
