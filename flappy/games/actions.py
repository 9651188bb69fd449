"""The two kinds of action: an index into a game's `actions`, or a number for each of them."""

import math

import torch
from torch import Tensor

from flappy.games import Game, State
from flappy.games.sides import by_owner, sides
from flappy.workers.legal import only_legal


def seen_shape(game: Game) -> tuple[int, ...]:
    """The shape of what `observe` gives for one episode."""
    return (*sides(game), *game.observation_shape)


def all_logits(game: Game) -> int:
    """How many an episode's players give in a step."""
    return math.prod(sides(game)) * game.logits


def action_shape(game: Game) -> tuple[int, ...]:
    """The shape of one episode's action."""
    return (*sides(game), len(game.actions)) if game.action_bounds else sides(game)


def action_dtype(game: Game) -> torch.dtype:
    return torch.float32 if game.action_bounds else torch.int64


def decide(game: Game, state: State, logits: Tensor) -> Tensor:
    """The game's `act` on logits [P, E, all_logits], in the dtype that `step` takes.

    In a game of two, the individual's logits come before its opponent's.
    """
    if sides(game):
        logits = torch.stack(by_owner(state, logits.unflatten(-1, (2, -1))), 2)
    return legal_act(game, state, logits).to(action_dtype(game))


def legal_act(game: Game, state: State, logits: Tensor) -> Tensor:
    """The game's `act`, on logits that keep to its `legal` if it has one."""
    if type(game).legal is not Game.legal and game.masked_choices:
        logits = only_legal(torch, logits, game.legal(state), game.masked_choices)
    return game.act(state, logits)


def blank_record(game: Game, *shape: int) -> Tensor:
    """Zeros [*shape, *action_shape] of 32 bits each, for a kernel to write its actions in."""
    dtype = torch.float32 if game.action_bounds else torch.int32
    return torch.zeros(*shape, *action_shape(game), dtype=dtype)


def from_shares(game: Game, shares: Tensor) -> Tensor:
    """Continuous actions [..., actions] that are these shares of the way from low to high."""
    low, high = torch.tensor(game.action_bounds).clamp(-1000, 1000).T
    return torch.lerp(low.float(), high.float(), shares)
