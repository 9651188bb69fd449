"""A game that is plain Python and not tensors, in a Game's place. Workers play it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from flappy.engines.workers import Moments, WorkerEngine
from flappy.errors import Unsupported
from flappy.games import Courses, Game, Outcome
from flappy.networks import Network
from flappy.workers.playing import Episode

Timeout = Annotated[float, Field(ge=0.1, le=1_000_000)]


@dataclass(frozen=True)
class PythonGame(Game[Moments]):
    """A subclass gives `actions`, `causes`, `observation_shape` and `episode`."""

    counter_names: ClassVar[tuple[str, ...]] = ()  # those that are known before it is played
    afresh: ClassVar[str]  # what an episode gets, if the game remembers the earlier ones
    can_be_cut_short: ClassVar[bool] = True  # whether an episode stops at `max_steps`
    has_deaths = False  # an episode's end may as well be a success

    def episode(self) -> Episode:
        """What a worker is to run, with the user's code as it is now."""
        raise NotImplementedError

    def engine_type(self) -> type[WorkerEngine]:
        return WorkerEngine

    @classmethod
    def completed(cls, section: Mapping[str, Any], max_steps: Any) -> Mapping[str, Any]:
        """The config's `game` section, with whatever only running the game can tell."""
        return section

    def usual_settings(self, max_steps: int) -> dict[str, tuple[Any, str]]:
        """By key, a value that suits it in place of `auto`, and the reason."""
        return {}

    @property
    def rule(self) -> str | None:
        """How its logits become actions, in words, if not as a Game's do."""
        return None

    def with_reader(self, network: Network, module: nn.Module) -> nn.Module:
        """A plain module, made to take the observations in the form that this game has them."""
        return module

    def exported_input(self) -> tuple[tuple[int, ...], nn.Module]:
        """The shape of an ONNX file's observation, and the way from that to the network's."""
        return self.observation_shape, nn.Identity()

    def reset(self, courses: Courses, population_size: int) -> Moments:
        """Blank episodes, which show only their shapes."""
        blanks = {
            "observation": torch.zeros(len(courses), *self.observation_shape),
            "score": torch.zeros(len(courses), dtype=torch.float64),
            "counters": torch.zeros(len(courses), len(self.counter_names), dtype=torch.float64),
        }
        blank = Moments.start(courses, population_size, episode=0, **blanks)
        return replace(blank, counter_names=self.counter_names)

    def observe(self, state: Moments) -> Tensor:
        return state.observation

    def step(self, state: Moments, action: Tensor) -> Moments:
        raise Unsupported(f"{self.name} is not tensor code, so only workers can play it")

    def outcome(self, state: Moments) -> Outcome:
        counters = dict(zip(state.counter_names, state.counters.unbind(2), strict=True))
        return Outcome(state.score, state.steps, state.cause, counters)

    def solved_when(self, max_steps: int) -> None:
        """It has no default goal, since nothing tells what a good score is."""
