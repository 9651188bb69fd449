"""neurosnake's two files: best_brain.pt and best_game.json."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, TypeGuard

import numpy as np
import torch
from torch import Tensor

from flappy.compiler.cpu.rollout import CpuRollout
from flappy.compiler.step_tracer import trace_step
from flappy.errors import BadInput
from flappy.games import ALIVE, WON, Courses, Game
from flappy.games.authorship import has_our_rules
from flappy.games.game import MAX_STEPS
from flappy.games.snake.game import Snake
from flappy.games.snake.rules import SnakeState
from flappy.games.snake.settings import Pair
from flappy.networks import Actions, Network
from flappy.parsing.checked import Checked, parse
from flappy.parsing.plain import dump, flatten
from flappy.runs.recordings import Recording

BRAIN, GAME = "best_brain.pt", "best_game.json"
RULES = Snake("snake", "snake", 10**9, Fraction(1, 10), "classic", 20, 150, None, (1, 0))

_LETTERS = "LRN"
_RECIPE = {
    "game.observation": "classic",
    "model.kind": "dense",
    "model.hidden": [16],
    "model.activation": "relu",
}
_SHAPES = {"fc1.weight": [16, 12], "fc1.bias": [16], "fc2.weight": [3, 16], "fc2.bias": [3]}
_OUR_KEYS = {key: key.replace("fc1", "0").replace("fc2", "2") for key in _SHAPES}


def is_brain(content: object) -> bool:
    return isinstance(content, Mapping) and "fc1.weight" in content


def read_brain(content: Mapping[str, Any]) -> dict[str, Tensor]:
    """Convert their state_dict to one with our keys."""
    if set(content) != set(_SHAPES):
        raise BadInput(f"a neurosnake brain has the keys {', '.join(_SHAPES)}, and no others")
    for key, shape in _SHAPES.items():
        if not isinstance(content[key], Tensor) or list(content[key].shape) != shape:
            raise BadInput(f"its {key} should be a tensor of shape {shape}")
    return {ours: content[key] for key, ours in _OUR_KEYS.items()}


def write_brain(game: Game, network: Network, genome: Tensor) -> dict[str, Tensor]:
    if not can_play(game):
        raise BadInput(f"it plays {game.name}, and neurosnake plays only Snake, unchanged")
    ours = flatten({"game": dump(game), "model": dump(network.model)})
    if wrong := [
        f"{k}={ours[k]}" for k, theirs in _RECIPE.items() if ours.get(k, theirs) != theirs
    ]:
        raise BadInput(
            f"it has {' and '.join(wrong)}, and neurosnake runs only a 12-16-3 ReLU network on "
            "the classic observation; experiment=neurosnake trains one"
        )
    state_dict = network.plain(genome).state_dict()
    return {key: state_dict[ours] for key, ours in _OUR_KEYS.items()}


@dataclass(frozen=True)
class _OurKeys(Checked):
    """What its format has no place for. neurosnake ignores the key that holds these."""

    board_size: int = RULES.board_size
    hunger_limit: int = RULES.hunger_limit
    unfinished: bool = False  # it was stopped at a step limit


@dataclass(frozen=True)
class _File(Checked):
    initial_position: Pair
    initial_direction: Pair
    actions: tuple[str, ...]
    food_positions: tuple[Pair, ...]
    final_score: int
    total_steps: int
    flappy: _OurKeys = _OurKeys()


_KEYS = [field.name for field in dataclasses.fields(_File)]


def is_game(content: object) -> bool:
    return isinstance(content, Mapping) and any(key in content for key in _KEYS if key != "actions")


def can_play(game: Game) -> TypeGuard[Snake]:
    return isinstance(game, Snake) and has_our_rules(game)


def write_game(recording: Recording) -> dict[str, Any]:
    game, digits = recording.game, str(recording.actions)
    assert can_play(game)
    *meals, end = _meals(game, recording.courses(), digits)
    # On a full board neurosnake's own game puts the last food at (0, 0).
    foods = [(0, 0) if s.cause == WON else game.position(int(s.food)) for s in meals]
    file = _File(
        game.position(game.start_cell),
        game.heading,
        tuple(_LETTERS[int(digit)] for digit in digits),
        tuple(foods),
        final_score=int(end.length) - 1,
        total_steps=len(digits),
        flappy=_OurKeys(game.board_size, game.hunger_limit, bool(end.cause == ALIVE)),
    )
    return {key: value for key, value in dump(file).items() if value != dump(_OurKeys())}


def read_game(content: Mapping[str, Any]) -> Recording:
    """Convert their best_game.json, after playing it through to see that it fits together."""
    file = parse(_File, {key: content[key] for key in _KEYS if key in content})
    game, letters = _rules(file), [action.upper() for action in file.actions]
    for step, letter in enumerate(letters, 1):
        if letter not in tuple(_LETTERS):
            raise BadInput(f"unknown action {letter[:20]!r} at step {step}; actions are L, R and N")
    if len(letters) != file.total_steps or not letters:
        problem = "it is cut short" if len(letters) <= file.total_steps else "the counts disagree"
        raise BadInput(
            f"{problem}: {len(letters):,} actions, and total_steps is {file.total_steps}"
        )
    for number, food in enumerate(file.food_positions, 1):
        if not game.on_board(*food):
            raise BadInput(f"food {number} of food_positions, {list(food)}, is off the board")
    cells = [game.cell(*food) for food in file.food_positions]
    digits = "".join(str(_LETTERS.index(letter)) for letter in letters)
    _check_by_playing(file, game, cells, digits)
    return Recording(game, 0, tuple(cells), digits)


def _rules(file: _File) -> Snake:
    own_rules = {"board_size": file.flappy.board_size, "hunger_limit": file.flappy.hunger_limit}
    game = parse(Snake, dump(RULES) | own_rules, "flappy")
    if not game.on_board(*file.initial_position):
        raise BadInput(f"initial_position {list(file.initial_position)} is off the board")
    if sorted(map(abs, file.initial_direction)) != [0, 1]:
        raise BadInput(
            f"initial_direction {list(file.initial_direction)} is not a step of one cell"
        )
    return replace(game, start=file.initial_position, heading=file.initial_direction)


def _check_by_playing(file: _File, game: Snake, cells: list[int], digits: str) -> None:
    for state in _meals(game, Courses.test(1).scripted([cells]), digits):
        number = int(state.length)
        if state.cause == ALIVE and number > len(cells):
            raise BadInput(
                f"food_positions is cut short: food {number} is due at step {state.time}"
            )
        if state.cause == ALIVE and state.taken[0, 0, state.food]:
            place = list(game.position(int(state.food)))
            raise BadInput(f"food {number}, {place}, appears inside the snake at step {state.time}")
    if state.time < len(digits):
        fate = game.fate(int(state.cause))
        raise BadInput(
            f"the snake {fate} at step {state.time:,}, but there are {len(digits):,} actions"
        )
    if state.cause == ALIVE and not file.flappy.unfinished:
        raise BadInput(
            f"it is cut short: the snake is still alive after all {len(digits):,} actions"
        )
    if number - 1 != file.final_score:
        raise BadInput(f"final_score is {file.final_score}, but its actions score {number - 1}")


def _meals(game: Snake, courses: Courses, digits: str) -> Iterator[SnakeState]:
    """The state at the start and after each food, and then the final one."""
    actions, only = Actions.of(digits), np.zeros(1, np.int64)
    step = trace_step(game, actions, MAX_STEPS)
    rollout = CpuRollout(game, step, torch.device("cpu"), actions, game.reset(courses, 1))
    advance, hunger = rollout.player(), rollout.fields["hunger"].view(1).numpy()
    yield rollout.state(0)
    for time in range(len(digits)):
        advance(only, time, time + 1, None)
        if hunger[0] == 0 and rollout.cause[0] <= ALIVE:
            yield rollout.state(time + 1)
        if rollout.cause[0] != ALIVE:
            break
    yield rollout.state(int(rollout.steps[0]))
