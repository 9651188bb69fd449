"""`game=gym`: a Gymnasium environment, in a Game's place. gymnasium/gym_engine.py plays it.

Its config holds the environment's spaces, so that a champion loads without the environment.
"""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, JsonValue
from torch import Tensor, nn

from flappy.errors import BadInput, Unsupported, notify
from flappy.games import Box, Courses, Game, Outcome, Scene, State
from flappy.games.scenes import Photo
from flappy.gymnasium import recipes
from flappy.gymnasium.reader import MOST_VALUES, Part, Picture, ReadObservations
from flappy.parsing.checked import Checked, parse
from flappy.workers import pool

_STEP_LIMIT, _FRAME_RATE = 1000, 30  # for an environment that states none
_FIRST_AWAITED, _LONGEST_AWAITED = 5000, 100_000  # steps, for an episode to end by itself
_OURS = {"render_mode": "GIFs choose it", "max_episode_steps": "max_steps takes its place"}

Id = Annotated[str, Field(min_length=1, max_length=200)]
Timeout = Annotated[float, Field(ge=0.1, le=1_000_000)]


@dataclass(frozen=True)
class Spaces(Checked):
    parts: Annotated[tuple[Part, ...], Field(min_length=1)]  # of an observation
    picture: Picture | None
    actions: Annotated[int, Field(ge=1, le=4096)]
    bounds: list[tuple[float, float]] | None  # of continuous actions

    def __post_init__(self) -> None:
        if not 0 < sum(part.size for part in self.parts) <= MOST_VALUES:
            raise ValueError(f"an observation must have from 1 to {MOST_VALUES:,} values")
        axes = [len(part.shape) + (self.picture == "grey") for part in self.parts]
        if (self.picture and axes != [3]) or (self.bounds and len(self.bounds) != self.actions):
            raise ValueError("they don't fit together")


@dataclass(frozen=True)
class Episodes(State):
    observation: Tensor
    score: Tensor  # float64
    bonus: Tensor
    episode: Tensor  # for the camera
    camera: Callable[[int, int], np.ndarray] | None = None  # from an episode and its steps


@dataclass(frozen=True)
class Environment(Game[Episodes]):
    """conf/game/gym.yaml explains each value."""

    id: Id
    kwargs: dict[str, JsonValue]
    timeout: Timeout
    spaces: Spaces

    causes = ("terminated", "truncated")
    has_deaths = False  # a termination may as well be a success
    observation_keys = ("spaces",)

    @property
    def actions(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(f"a{index}" for index in range(self.spaces.actions))

    @property
    def action_bounds(self) -> tuple[tuple[float, float], ...] | None:
        return tuple(self.spaces.bounds or ()) or None

    @property
    def observation_shape(self) -> tuple[int, ...]:
        if not (picture := self.spaces.picture):
            return (sum(part.size for part in self.spaces.parts),)
        shape = self.spaces.parts[0].shape
        return {"grey": (1, *shape), "channels_last": (shape[-1], *shape[:2])}.get(picture, shape)

    def recipe(self) -> recipes.Recipe:
        return _recipe(self.id, self.kwargs, self.timeout)

    def with_reader(self, module: nn.Module, own: bool = False) -> nn.Module:
        """The plain module, taking observations as Gymnasium gives them. Its keys stay the same."""
        shape, spaces = self.observation_shape, self.spaces
        if own or not isinstance(module, nn.Sequential):
            reader = ReadObservations(spaces.parts, spaces.picture, shape)
            if own:  # whose layers and keys are the user's affair
                module.register_forward_pre_hook(reader.as_hook)
            else:
                module.read = reader
            return module
        if isinstance(module[0], nn.Linear):
            shape = (module[0].in_features,)
        reader = ReadObservations(spaces.parts, spaces.picture, shape)
        return nn.Sequential(OrderedDict([("read", reader), *module.named_children()]))

    def reset(self, courses: Courses, population_size: int) -> Episodes:
        """Blank episodes, which show only their shapes."""
        zeros = torch.zeros(len(courses), dtype=torch.float64)
        blank = torch.zeros(len(courses), *self.observation_shape)
        return Episodes.start(
            courses, population_size, observation=blank, score=zeros, bonus=zeros, episode=0
        )

    def observe(self, state: Episodes) -> Tensor:
        return state.observation

    def step(self, state: Episodes, action: Tensor) -> Episodes:
        raise Unsupported(f"{self.name} is a Gymnasium environment, which only its engine plays")

    def outcome(self, state: Episodes) -> Outcome:
        return Outcome(state.score, state.steps, state.cause, {"bonus": state.bonus})

    def solved_when(self, max_steps: int) -> None:
        """An environment's `reward_threshold` is often far below what can be reached."""

    def unused_keys(self) -> dict[str, str]:
        return {"spaces": "the environment has its own"}

    def fate(self, cause: int) -> str:
        return ("out of steps", *self.causes)[cause]

    def describe(self, state: Episodes) -> dict[str, float]:
        return {"return": float(state.score[0, 0])}

    def scene(self, state: Episodes) -> Scene:
        assert state.camera
        pixels = state.camera(int(state.episode[0, 0]), int(state.steps[0, 0]))
        rows, columns, _ = pixels.shape
        return Scene(columns, rows, [Box(0, 0, columns, rows, "#000000", Photo(pixels))])


def completed(section: Mapping[str, Any], max_steps: Any) -> dict[str, Any]:
    """The config's `game` section, with what the environment itself says in place of `auto`."""
    if section.get("id") is None:
        raise BadInput("game=gym needs game.id, such as game.id=CartPole-v1")
    hints = {field.name: field.type for field in dataclasses.fields(Environment)}
    id, kwargs, timeout = (
        parse(hints[key], section.get(key), f"game.{key}") for key in ("id", "kwargs", "timeout")
    )
    (facts,) = pool.run(recipe := _recipe(id, kwargs, timeout), [("describe",)])
    step_limit = facts["step_limit"] or _STEP_LIMIT
    if not facts["step_limit"] and section.get("default_max_steps") == max_steps == "auto":
        step_limit = _natural_limit(recipe)
    pace = 1 / Fraction(min(max(facts["fps"] or _FRAME_RATE, 0.1), 10_000)).limit_denominator(1000)
    own = {
        "name": recipe.id[-100:],
        "default_max_steps": step_limit,
        "step_seconds": f"{pace.numerator}/{pace.denominator}",
    }
    chosen = {key: value for key, value in own.items() if section.get(key) == "auto"}
    versioned = "".join([*id.rpartition(":")[:2], recipe.id])  # a later version is another task
    return {**section, **chosen, "id": versioned, "spaces": facts["spaces"]}


def _natural_limit(recipe: recipes.Recipe) -> int:
    """A limit for an environment that has none. It is far off, if episodes end by themselves."""
    ((longest, all_ended),) = pool.run(recipe, [("natural_length", _FIRST_AWAITED)])
    if not all_ended:
        notify(
            f"{recipe.id} has no step limit, so it is played for up to {_LONGEST_AWAITED:,} steps "
            "to see if it ends; max_steps=N skips that"
        )
        ((longest, all_ended),) = pool.run(recipe, [("natural_length", _LONGEST_AWAITED)])
    return max(_LONGEST_AWAITED if all_ended else _STEP_LIMIT, 2 * longest)


def _recipe(id: str, kwargs: Mapping[str, Any], timeout: float) -> recipes.Recipe:
    for key in _OURS.keys() & kwargs.keys():
        raise BadInput(f"game.kwargs.{key} has no effect, since {_OURS[key]}")
    return recipes.recipe(id, kwargs, timeout)
