"""Whether a game plays by this package's rules, or by a user's.

What a built-in game says about itself, such as its goal or the bounds of its observations, may be
untrue of a subclass. A user's rules are also checked more thoroughly than ours, which have tests.
"""

from types import FunctionType

from flappy.games import Game
from flappy.plugins.lines import is_the_users

# Members that show a game, or say something about it, and leave its play as it is.
_NOT_RULES = {
    *("scene", "shares_a_field", "describe", "fate", "survival", "steer", "controls"),
    *("side_names", "outcome_bounds"),
    *("solved_when", "survivors_tie", "unused_keys", "observation_bounds", "death_circumstances"),
    *("hardened", "drill_steps", "course_values", "course_draws", "pilots", "advise", "_abc_impl"),
}


def users_rules(game: Game) -> list[str]:
    """The names of our members that a user has overridden in a subclass, or replaced in ours."""
    ours: set[str] = set()
    theirs: set[str] = set()
    for cls in type(game).__mro__:
        if is_the_users(cls.__module__):
            theirs.update(vars(cls))
            continue
        ours.update(vars(cls))
        for name, member in vars(cls).items():
            if isinstance(member, FunctionType) and is_the_users(member.__module__):
                theirs.add(name)
    return sorted(name for name in (ours & theirs) - _NOT_RULES if not name.startswith("__"))


def has_our_rules(game: Game) -> bool:
    return not users_rules(game)
