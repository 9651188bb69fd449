"""Words for scores and endings. A game may have its own `fate` and `survival`, as Snake does."""

from collections.abc import Mapping

from flappy.games import ALIVE, WON, Courses, Game, State
from flappy.games.sides import own_outcome, plays_second, sides
from flappy.system.text import counted, percent


def scores_returns(game: Game) -> bool:
    """Whether its score is a *return*: a sum of rewards, as a float."""
    return game.outcome(game.reset(Courses.test(1), 1)).score.is_floating_point()


def score_name(game: Game) -> str:
    if sides(game):
        return "lead"
    return "return" if scores_returns(game) else "score"


def has_survival(game: Game) -> bool:
    """Whether reports should say how many survived. With no deaths, a return says it all."""
    if sides(game):
        return False
    return getattr(game, "has_deaths", bool(game.causes)) or not scores_returns(game)


def ending(game: Game, state: State) -> str:
    """How the first episode ended for its individual."""
    if not sides(game):
        return fate(game, int(state.cause[0, 0]))
    lead = own_outcome(game, state).score[0, 0]
    return "won" if lead > 0 else "lost" if lead < 0 else "drew"


def side_name(game: Game, state: State) -> str:
    """In a game of two, the first episode's individual's side."""
    names = getattr(game, "side_names", ("first", "second"))
    return names[int(plays_second(state)[0, 0])]


def tally(shares: Mapping[str, float]) -> str:
    won, drawn, lost = (percent(shares[key]) for key in ("won", "drawn", "lost"))
    return f"won {won}, drew {drawn}, lost {lost}"


def fate(game: Game, cause: int) -> str:
    """How an episode ended. The cause is ALIVE if it reached the step limit."""
    return game.fate(cause) if hasattr(game, "fate") else plain_fate(game, cause, "died: {}")


def plain_fate(game: Game, cause: int, death: str) -> str:
    if cause <= ALIVE:
        lasted = "still alive" if has_survival(game) else "out of steps"
        return "won" if cause == WON else lasted
    return death.format(game.causes[cause - 1].replace("_", " "))


def survival(game: Game, max_steps: int) -> str:
    """What the survivors did."""
    lasted = f"lasted {counted(max_steps, 'step')}"
    return game.survival(max_steps, lasted) if hasattr(game, "survival") else lasted
