"""`game=gym`: a Gymnasium environment, in a Game's place. gym_engine.py plays it.

Its config holds the environment's spaces, so that a champion loads without the environment.
"""

import dataclasses
import functools
import importlib.util
import math
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Annotated, Any

from pydantic import Field, JsonValue
from torch import nn

from flappy.engines import PythonGame
from flappy.engines.python_game import Timeout
from flappy.engines.workers import Moments, WorkerEngine
from flappy.errors import BadInput, notify
from flappy.games import Box, Scene
from flappy.games.registry import register
from flappy.games.scenes import Photo
from flappy.gymnasium.reader import MOST_VALUES, Part, Picture, ReadObservations
from flappy.networks import Network
from flappy.parsing.checked import Checked, parse
from flappy.workers import pool
from flappy.workers.playing import Episode

OWN = "own/"  # begins the id of an environment that was passed as an object
COUNTERS = ("bonus", "places")  # that every environment gets
_STEP_LIMIT, _FRAME_RATE = 1000, 30  # for an environment that states none
_FIRST_AWAITED, _LONGEST_AWAITED = 5000, 100_000  # steps, for an episode to end by itself
_FEWEST_TRAINING_STEPS, _SHORT_STEPS = 100, 400
_BUDGET, _DECAY = 2_000_000, 0.03
_TABLE_BUDGET, _TABLE_PATIENCE = 5_000_000, 50
# For `auto`: without, and with, observations that are whole numbers.
_USUAL = {"fitness": ("earned", "curious"), "episodes": (4, 256), "enough_steps": (1000, 200)}

Id = Annotated[str, Field(min_length=1, max_length=200)]


@dataclass(frozen=True)
class Spaces(Checked):
    parts: Annotated[tuple[Part, ...], Field(min_length=1)]  # of an observation
    picture: Picture | None
    actions: Annotated[int, Field(ge=1, le=4096)]
    bounds: list[tuple[float, float]] | None  # of the logits, unless the action is one choice
    # The rest follow from the same spaces, and a checkpoint may lack them.
    names: tuple[str, ...] = field(default=(), compare=False)  # of the logits, if they need some
    choices: tuple[Annotated[int, Field(ge=0, le=4096)], ...] = field(
        default=(), compare=False
    )  # as workers/legal.py has them
    masked: bool = field(default=False, compare=False)  # whether it says which actions are legal
    countable: bool = field(default=False, compare=False)  # it sees only whole numbers
    small: bool = field(default=False, compare=False)  # and in a trial, only small ones

    def __post_init__(self) -> None:
        if not 0 < sum(part.size for part in self.parts) <= MOST_VALUES:
            raise ValueError(f"an observation must have from 1 to {MOST_VALUES:,} values")
        axes = [len(part.shape) + (self.picture == "grey") for part in self.parts]
        if (self.picture and axes != [3]) or (self.bounds and len(self.bounds) != self.actions):
            raise ValueError("they don't fit together")
        if len(self.names) not in (0, self.actions):
            raise ValueError("there must be a name for each action")


@register("gym")
@dataclass(frozen=True)
class Environment(PythonGame):
    """conf/game/gym.yaml explains each value."""

    id: Id
    kwargs: dict[str, JsonValue]
    timeout: Timeout
    spaces: Spaces
    masks: bool = False
    endless: bool = False
    info: tuple[str, ...] = ()

    causes = ("terminated", "truncated")
    afresh = (
        "episode gets a new one. If it has a wrapper that learns, such as NormalizeObservation, "
        "leave that off"
    )
    observation_keys = ("spaces",)

    @property
    def counter_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*COUNTERS, *self.info)

    @property
    def actions(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.spaces.names or tuple(f"a{index}" for index in range(self.spaces.actions))

    @property
    def action_bounds(self) -> tuple[tuple[float, float], ...] | None:
        return tuple(self.spaces.bounds or ()) or None

    @property
    def observation_shape(self) -> tuple[int, ...]:
        if not (picture := self.spaces.picture):
            return (sum(part.size for part in self.spaces.parts),)
        shape = self.spaces.parts[0].shape
        return {"grey": (1, *shape), "channels_last": (shape[-1], *shape[:2])}.get(picture, shape)

    @functools.cached_property
    def observation_names(self) -> tuple[str, ...]:
        """Such as x0 for a Box's first value, and position.0 inside a Dict."""
        if self.spaces.picture:
            return ()
        stems = ("".join(f"{key}." for key in part.path) or "x" for part in self.spaces.parts)
        return tuple(
            f"{stem}{n}"
            for stem, part in zip(stems, self.spaces.parts, strict=True)
            for n in range(part.size)
        )

    @property
    def is_a_table(self) -> bool:
        """Whether it shows one choice, so that a linear network has a weight for every case."""
        return [part.first_choice is not None for part in self.spaces.parts] == [True]

    @property
    def masked_choices(self) -> tuple[int, ...]:
        return self.spaces.choices if self.spaces.masked else ()

    @property
    def rule(self) -> str | None:
        if not self.spaces.names:
            return None
        return (
            f"the logits are {', '.join(self.actions)}. Of those for one choice, the highest wins; "
            "a Box's are clipped, and rounded if it has whole numbers. flappy.gym.action does that"
        )

    def chosen(self, action: Sequence[float]) -> list[int]:
        """Which of an action's logits act: a choice's winner, and each continuous one."""
        return with_gymnasium("spaces").acting(self.spaces.choices, action)

    def usual_settings(self, max_steps: int) -> dict[str, tuple[Any, str]]:
        parts, countable = self.spaces.parts, self.spaces.countable
        why = f"the observations are {'' if countable else 'not '}whole numbers"
        usual = {key: (values[countable], why) for key, values in _USUAL.items()}
        if self.spaces.small:
            why = "the observations are choices, or small whole numbers"
            usual |= {"normalise": (False, why), "algo.decay": (_DECAY, why)}
        usual["max_live_steps"] = _BUDGET, "it is a few minutes' work for most environments"
        if self.is_a_table:
            usual["max_live_steps"] = _TABLE_BUDGET, "its steps are quick, and it may need restarts"
            usual["algo.patience"] = _TABLE_PATIENCE, "a table is learnt quickly or not at all"
        if self.endless and all(part.first_choice is not None for part in parts):
            steps = max(_FEWEST_TRAINING_STEPS, 2 * math.prod(part.size for part in parts))
            if steps < max_steps:
                usual["training_steps"] = steps, "a player who takes longer is going in circles"
        if max_steps > _STEP_LIMIT and "training_steps" not in usual:
            usual["short_steps"] = _SHORT_STEPS, f"max_steps is over {_STEP_LIMIT:,}"
            if not countable:
                usual["enough_steps"] = _SHORT_STEPS, "one course of short_steps is enough"
        return usual

    def episode(self) -> Episode:
        recipe = with_gymnasium("recipes").recipe(self.id, self.kwargs, self.timeout, self.masks)
        return dataclasses.replace(recipe, info=self.info)

    def engine_type(self) -> type[WorkerEngine]:
        return with_gymnasium("gym_engine").GymEngine

    @classmethod
    def completed(cls, section: Mapping[str, Any], max_steps: Any) -> Mapping[str, Any]:
        """With what the environment itself says in place of `auto`."""
        if section.get("id") is None:
            raise BadInput("game=gym needs game.id, such as game.id=CartPole-v1")
        hints = {each.name: each.type for each in dataclasses.fields(Environment)}
        id, kwargs, timeout, masks = (
            parse(hints[key], section.get(key), f"game.{key}")
            for key in ("id", "kwargs", "timeout", "masks")
        )
        recipe = with_gymnasium("recipes").recipe(id, kwargs, timeout, masks)
        facts = pool.call(recipe, with_gymnasium("trials").describe)
        step_limit, endless = facts["step_limit"] or _STEP_LIMIT, False
        if not facts["step_limit"] and section.get("default_max_steps") == max_steps == "auto":
            step_limit = _natural_limit(recipe)
            endless = step_limit == _STEP_LIMIT
        rate = Fraction(min(max(facts["fps"] or _FRAME_RATE, 0.1), 10_000)).limit_denominator(1000)
        own = {
            "name": recipe.name[-100:],
            "default_max_steps": step_limit,
            "endless": endless,
            "step_seconds": f"{rate.denominator}/{rate.numerator}",
        }
        chosen = {key: value for key, value in own.items() if section.get(key) == "auto"}
        versioned = "".join([*id.rpartition(":")[:2], recipe.name])  # a later one is another task
        return {**section, **chosen, "id": versioned, "spaces": facts["spaces"]}

    def with_reader(self, network: Network, module: nn.Module) -> nn.Module:
        """Its state_dict keeps its keys."""
        reader = ReadObservations(self.spaces.parts, self.spaces.picture, network.one_input)
        if not network.is_users_code:  # whose layers are the user's affair
            if isinstance(module, nn.Sequential):
                return nn.Sequential(OrderedDict([("read", reader), *module.named_children()]))
            module.read = reader
        module.register_forward_pre_hook(reader.as_hook)
        return module

    def exported_input(self) -> tuple[tuple[int, ...], nn.Module]:
        """One Box goes in as the environment gives it, and any other space flattened."""
        first, *others = parts = self.spaces.parts
        if others or first.path or first.first_choice is not None or first.offsets:
            return super().exported_input()
        return first.shape, ReadObservations(parts, self.spaces.picture, self.observation_shape)

    def unused_keys(self) -> dict[str, str]:
        return dict.fromkeys(("spaces", "endless"), "the environment has its own")

    def fate(self, cause: int) -> str:
        return ("out of steps", *self.causes)[cause]

    def describe(self, state: Moments) -> dict[str, float]:
        return {"return": float(state.score[0, 0])}

    def scene(self, state: Moments) -> Scene:
        assert state.camera
        pixels = state.camera(int(state.episode[0, 0]), int(state.steps[0, 0]))
        rows, columns, _ = pixels.shape
        return Scene(columns, rows, [Box(0, 0, columns, rows, "#000000", Photo(pixels))])


def with_gymnasium(name: str) -> Any:
    """Import one of the files here that need Gymnasium, which a stored champion does without."""
    if not importlib.util.find_spec("gymnasium"):
        raise BadInput("game=gym needs Gymnasium: pip install gymnasium")
    return importlib.import_module(f"flappy.gymnasium.{name}")


def _natural_limit(recipe: Episode) -> int:
    """A limit for an environment that has none. It is far off, if episodes end by themselves."""
    measure = functools.partial(pool.call, recipe, with_gymnasium("trials").natural_length)
    longest, all_ended = measure(_FIRST_AWAITED)
    if not all_ended:
        notify(
            f"{recipe.name} has no step limit, so it is played for up to {_LONGEST_AWAITED:,} "
            "steps to see if it ends; max_steps=N skips that"
        )
        longest, all_ended = measure(_LONGEST_AWAITED)
    return max(_LONGEST_AWAITED if all_ended else _STEP_LIMIT, 2 * longest)
