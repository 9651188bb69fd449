"""`flappy.Function`: a plain function that plays a network, in a Game's place."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from flappy.engines.function_engine import FunctionEngine
from flappy.engines.python_game import PythonGame, Timeout
from flappy.errors import BadInput
from flappy.games.registry import register
from flappy.parsing.checked import own_code, parse
from flappy.parsing.plain import dump
from flappy.plugins import labels
from flappy.plugins.labels import Own
from flappy.workers.function import Call
from flappy.workers.legal import LARGEST

Size = Annotated[int, Field(ge=1, le=1_000_000)]
Names = Annotated[tuple[str, ...], Field(min_length=1)]
Inputs = Annotated[tuple[Size, ...], Field(min_length=1, max_length=3)] | Names
Outputs = Annotated[int, Field(ge=1, le=4096)] | Names

MADE: dict[str, "Function"] = {}  # the last with each name


class Function:
    """A `game=` for `configure`: `play(network)` returns a score, or that and a dict of counters.

    `network(values)` takes `inputs` numbers and gives a list of `outputs` floats. Each of the two
    is a count or a list of names, and `inputs` may be a picture's shape. With `together`,
    `play(networks)` gets the whole population in this process, and returns a list of scores.
    """

    def __init__(
        self,
        play: Callable,
        inputs: int | Sequence[int] | Sequence[str],
        outputs: int | Sequence[str],
        together: bool = False,
    ) -> None:
        try:
            inspect.signature(play).bind("the network")
        except TypeError:
            raise BadInput("Function needs a function of one argument: play(network)") from None
        listed = [dump(inputs)] if isinstance(dump(inputs), int) else dump(inputs)
        self.play, self.together = play, parse(bool, together, "together")
        self.inputs, self.outputs = (
            parse(Inputs, listed, "inputs"),
            parse(Outputs, dump(outputs), "outputs"),
        )
        if (
            len(self.inputs) == 3
            and self.inputs[2] in (1, 3, 4)
            and self.inputs[0] not in (1, 2, 3, 4)
        ):
            raise BadInput("a picture's inputs are (channels, rows, columns), in that order")
        self.label = labels.offer("game", self, labels.name_of(play))
        MADE[labels.plain_name(self.label)] = self

    @property
    def redefined(self) -> "Function | None":
        """The Function of a later `def` with the same name, as when a notebook's cell is edited."""
        newest = MADE.get(name := labels.plain_name(self.label), self)
        has_the_name = getattr(self.play, "__globals__", {}).get(name) is newest.play
        return (
            newest
            if has_the_name and newest.label != self.label and newest.play is not self.play
            else None
        )


@register("function")
@dataclass(frozen=True)
class FunctionGame(PythonGame):
    """conf/game/function.yaml explains each value."""

    code: Annotated[Own, own_code("game")]
    timeout: Timeout
    inputs: Inputs
    outputs: Outputs
    together: bool

    causes = ("ended",)
    afresh = "call starts with its globals as they are now"
    can_be_cut_short = False
    rule = "the logits are what `network(values)` gave your function"

    @functools.cached_property
    def actions(self) -> tuple[str, ...]:  # type: ignore[override]
        return _named(self.outputs, "a") if isinstance(self.outputs, int) else self.outputs

    @property
    def action_bounds(self) -> tuple[tuple[float, float], ...]:
        return ((-LARGEST, LARGEST),) * len(self.actions)

    @property
    def observation_shape(self) -> tuple[int, ...]:
        shape: Any = self._given_shape
        return (1, *shape) if len(shape) == 2 else shape

    @functools.cached_property
    def observation_names(self) -> tuple[str, ...]:
        given: Any = self.inputs
        if isinstance(given[0], str):
            return given
        return _named(given[0], "x") if len(given) == 1 else ()

    @property
    def _given_shape(self) -> tuple:
        return (len(self.inputs),) if isinstance(self.inputs[0], str) else self.inputs

    @property
    def function(self) -> Function:
        function = self.code.required()
        for key in _FROM_THE_FUNCTION:
            if getattr(function, key) != (own := getattr(self, key)):
                raise BadInput(
                    f"the run has {key}={dump(own)}, and {self.code.name}'s Function doesn't"
                )
        return function

    def episode(self) -> Call:
        shape, outputs = self.observation_shape, len(self.actions)
        return Call(self.name, self.timeout, self.function.play, shape, outputs, self.together)

    def engine_type(self) -> type[FunctionEngine]:
        return FunctionEngine

    @classmethod
    def completed(cls, section: Mapping[str, Any], max_steps: Any) -> Mapping[str, Any]:
        """With what the Function says in place of `auto`."""
        given = section.get("code")
        if not labels.is_label(given) and given not in MADE and (given or len(MADE) != 1):
            raise BadInput(
                f"game.code must be one of {', '.join(MADE)}"
                if MADE
                else "game=function needs --game-module FILE.py, which makes a flappy.Function"
            )
        label = given if labels.is_label(given) else MADE[given or next(iter(MADE))].label
        function = labels.find("game", label).required()
        own = {key: dump(getattr(function, key)) for key in _FROM_THE_FUNCTION}
        own["name"] = labels.plain_name(label)
        return {**section, "code": label} | {
            k: v for k, v in own.items() if section.get(k) == "auto"
        }

    def usual_settings(self, max_steps: int) -> dict[str, tuple[Any, str]]:
        if not self.together:
            return {"test_episodes": (100, "the usual number for a function")}
        why = "the networks play together, perhaps in a window"
        return {"normalise": (False, why), "test_episodes": (3, why)}

    def unused_keys(self) -> dict[str, str]:
        return dict.fromkeys((*_FROM_THE_FUNCTION, "step_seconds"), "the Function has its own")

    def fate(self, cause: int) -> str:
        return "ended"


_FROM_THE_FUNCTION = ("inputs", "outputs", "together")


def _named(count: int, letter: str) -> tuple[str, ...]:
    return tuple(f"{letter}{number}" for number in range(count))
