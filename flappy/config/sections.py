"""The small sections of a `Config`, and the types of its values."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

from pydantic import Field
from torch import Tensor

from flappy.errors import BadInput
from flappy.games import Game
from flappy.games.registry import GAMES
from flappy.networks import MODELS, Model, Network
from flappy.parsing.checked import Checked, Share, by_kind

_OWN_GAME = "; your own game needs @flappy.register, and an import or --game-module FILE.py"

Episodes = Annotated[int, Field(ge=1, le=1_000_000)]
Generations = Annotated[int, Field(ge=1, le=1_000_000_000)]
AnyGame = Annotated[Game, by_kind("game", GAMES, _OWN_GAME)]
AnyModel = Annotated[Model, by_kind("model", MODELS)]


@dataclass(frozen=True, kw_only=True)
class Senses(Checked):
    hide: tuple[str | int, ...] = ()
    ignore: tuple[str | int, ...] = ()
    noise: Annotated[float, Field(ge=0, le=1000)] = 0.0

    def applied_to(self, network: Network, game: Game) -> Network:
        if not (self.hide or self.ignore or self.noise):
            return network
        if not game.observation_names:
            raise BadInput(f"senses is for named inputs, and {game.name}'s observation has none")
        self.places("ignore", game)
        return replace(network, hidden_inputs=self.places("hide", game), noise=self.noise)

    def places(self, key: str, game: Game) -> tuple[int, ...]:
        """Where the inputs are that `hide` or `ignore` lists."""
        names, places = game.observation_names, set()
        for given in getattr(self, key):  # a number, a name, or the start of names like position.0
            found = {
                i
                for i, name in enumerate(names)
                if (i == given if isinstance(given, int) else f"{name}.".startswith(f"{given}."))
            }
            if not found:
                listed = ", ".join(names if len(names) < 40 else (*names[:20], "...", names[-1]))
                raise BadInput(f"senses.{key} has {given}, but {game.name} sees {listed}")
            places |= found
        return tuple(sorted(places))


@dataclass(frozen=True, kw_only=True)
class Rounds(Checked):
    candidates: Annotated[int, Field(ge=1, le=64)] = 4
    first: Episodes = 64
    every: Annotated[int, Field(ge=1, le=1_000_000)] = 1


@dataclass(frozen=True, kw_only=True)
class Drills(Checked):
    kept: Annotated[int, Field(ge=0, le=4096)]
    tries: Annotated[int, Field(ge=1, le=16384)]


@dataclass(frozen=True, kw_only=True)
class SelfPlaySettings(Checked):
    opponents: Annotated[int, Field(ge=1, le=1024)] = 4
    hall_share: Share = 0.5
    hall_size: Annotated[int, Field(ge=2, le=1024)] = 16


class Rival(NamedTuple):
    """The champion that `against` names. A run's checkpoints hold a copy of it."""

    model: Model
    senses: Senses
    genome: Tensor  # [D]

    def network(self, game: Game) -> Network:
        return self.senses.applied_to(network_for(game, self.model), game)


def network_for(game: Game, model: Model) -> Network:
    return model.network(game.observation_shape, game.logits, game.scores_each_action)
