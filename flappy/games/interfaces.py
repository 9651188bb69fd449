"""What a game may offer besides its rules. It offers an interface by having its members."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Protocol, runtime_checkable

from torch import Tensor

from flappy.errors import Unsupported
from flappy.games import Courses, Game, Outcome, Scene
from flappy.games.authorship import users_rules
from flappy.networks import Network


class Measure(NamedTuple):
    """Something to group deaths by."""

    title: str  # follows "Deaths by"
    values: Tensor  # [P, E]; NaN where it doesn't apply
    label: Callable[[float], str] = "{:g}".format
    explain: Callable[[Tensor], str] = lambda values: ""  # what its values at the deaths say
    absent: str = "none"  # the label for NaN


class LookUp(NamedTuple):
    """A network as sums of a few of its *terms*, which are computed once for each individual."""

    terms: Callable[[Tensor], Tensor]  # from genomes [P, D] to [P, terms]
    logits: Callable[[Any, Callable[[Tensor], Tensor]], Tensor]  # from a state, and a term reader
    agrees: Callable[[], bool]  # whether it still gives the logits of the code as it is written


@runtime_checkable
class Drawable(Protocol):
    def scene(self, state: Any) -> Scene:
        """Draw the first course: its first individual, or all if the game sets `shares_a_field`."""


@runtime_checkable
class Steerable(Protocol):
    def steer(self, state: Any, tapped: str | None, held: Collection[str], *side: int) -> Any:
        """A person's action, from a key that has just gone down and from those that are down.

        A game of two also gets the person's side, 0 or 1. On their turn, None waits for a move.
        """


@runtime_checkable
class HardCourses(Protocol):
    drill_steps: int  # how long a course must be for a rare death to show

    def hardened(self, courses: Courses, count: int, max_steps: int) -> Courses:
        """These courses, with the first `count` scripted to be hard."""


@runtime_checkable
class Piloted(Protocol):
    pilots: tuple[str, ...]  # hand-written players, the best one last

    def advise(self, pilot: str, state: Any) -> Tensor:
        """That pilot's actions, as `act` gives them. It is tensor code, and gets compiled."""


# Those below hold only for the rules that they were written for.


@runtime_checkable
class Tabulated(Protocol):
    def look_up(self, network: Network) -> LookUp: ...


@runtime_checkable
class Forensic(Protocol):
    def death_circumstances(self, courses: Courses, outcome: Outcome) -> dict[str, Measure]: ...


@runtime_checkable
class Bounded(Protocol):
    def observation_bounds(self) -> tuple[Tensor, Tensor]:
        """The lowest and the highest that each observed value can be, at a death too."""


_NAMES: dict = {Drawable: "`scene`", Piloted: "pilots"}


def offered(game: Game, interface: type) -> Any:
    """The game if it offers this interface for its present rules, and otherwise None."""
    return game if isinstance(game, interface) and not _is_outdated(game, interface) else None


def required(game: Game, interface: type) -> Any:
    """The game, or Unsupported with the reason why it doesn't offer this interface."""
    if not isinstance(game, interface):
        raise Unsupported(f"{game.name} has no {_NAMES[interface]}")
    return game


def pilots(game: Game) -> tuple[str, ...]:
    return getattr(offered(game, Piloted), "pilots", ())


def _is_outdated(game: Game, interface: type) -> bool:
    """Whether a user has changed rules that this interface would not follow."""
    if interface in (Drawable, Steerable, HardCourses, Piloted):
        return False
    return any(name != "outcome" or interface is not Tabulated for name in users_rules(game))
