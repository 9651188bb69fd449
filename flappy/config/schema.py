"""`Config`: all of a run's settings, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from flappy.config.sections import AnyGame, DisplaySettings, DrillSettings, ImitationSettings
from flappy.errors import BadInput
from flappy.games import Game, wording
from flappy.games.registry import GAMES
from flappy.parsing.checked import parse
from flappy.parsing.plain import unknown_key
from flappy.plugins.labels import Own
from flappy.plugins.lines import is_the_users

# What a resumed run may change: the budget, the stop, where it runs, and what it shows.
RESUMABLE = (
    *("generations", "max_seconds", "max_live_steps", "target_score"),
    *("until_proved", "proof_states", "game.timeout"),
    *("device", "engine", "threads", *DisplaySettings.__annotations__),
)
AUTOMATIC = ("max_steps", "fitness", "normalise", "validation_episodes", "test_episodes")
_STEPS = {"validation": 50_000, "test": 100_000}  # that an automatic number of courses aims for


@dataclass(frozen=True, kw_only=True)
class Config(DisplaySettings, ImitationSettings, DrillSettings):
    # Where this job's files go. No checkpoint holds these, so that none can choose a path.
    resume: str | None = field(default=None, compare=False, metadata={"unstored": True})
    run_dir: str | None = field(default=None, compare=False, metadata={"unstored": True})

    @staticmethod
    def parse(data: Any) -> "Config":
        if isinstance(data, Mapping):
            for key in data.keys() & {"resume", "run_dir"}:
                raise unknown_key(key, [])
            data = {**data, "game": _without_needless_frame(data.get("game"))}
            if data.get("engine") == "graphs":  # which runs stored by older versions may name
                data["engine"] = "auto"
            for use, steps in _STEPS.items():
                if data.get(f"{use}_steps") == "auto":
                    data[f"{use}_steps"] = steps if data.get(f"{use}_episodes") == "auto" else None
            if keys := [key for key in AUTOMATIC if data.get(key) == "auto"]:
                values = _automatic(parse(AnyGame, data["game"]), data.get("max_steps"))
                model = data.get("model")  # the scale can't be folded into a user's own
                values["normalise"] &= not (isinstance(model, Mapping) and "code" in model)
                data |= {key: values[key] for key in keys}
        return parse(Config, data)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.data and self.until_proved:
            raise BadInput("until_proved=true is for play, and data= asks for imitation")

    def portable(self) -> "Config":
        """This config, without any need for a GPU that this machine lacks."""
        if torch.cuda.is_available():
            return self
        return replace(self, device="auto" if self.device == "cuda" else self.device)

    @property
    def own_parts(self) -> list[Own]:
        """The user's own code that only trains, which is all of it but a model."""

        parts = (self.fitness, *self.operators.values(), getattr(self.algo, "code", None))
        return [part for part in parts if isinstance(part, Own)]

    @property
    def label(self) -> str:
        return self.name or f"{self.game.name}-{self.model.name}"


def observation_keys(game: Game) -> tuple[str, ...]:
    """The settings that change what a network sees, and not the rules."""
    return getattr(game, "observation_keys", ("observation",))


def _automatic(game: Game, max_steps: Any) -> dict[str, Any]:
    """What `auto` means for each key that can take it."""
    limit = max_steps if isinstance(max_steps, int) and max_steps > 0 else game.default_max_steps
    returns = wording.scores_returns(game)
    ours = "score" if returns else "progress"  # our whole-number scores grow with the steps
    return {
        "max_steps": game.default_max_steps,
        "fitness": "score_then_steps" if is_the_users(game.outcome.__module__) else ours,
        "normalise": returns or bool(game.action_bounds),
        # By steps and not by seconds, so that a run repeats on any machine.
        "validation_episodes": min(max(_STEPS["validation"] // limit, 4), 200),
        "test_episodes": min(max(_STEPS["test"] // limit, 10), 1000),
    }


def _without_needless_frame(game: Any) -> Any:
    """Drop the `observation: frame` that model=conv sets, for a game that offers no choice."""
    if not isinstance(game, Mapping) or game.get("observation") != "frame":
        return game
    chooses = "observation" in GAMES.get(str(game.get("kind")), Game).__dataclass_fields__
    return {key: value for key, value in game.items() if chooses or key != "observation"}
