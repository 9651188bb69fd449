"""A user's own strategy: any class with `ask` and `tell`."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Tensor

from flappy.evolution.own_functions import checked_genomes
from flappy.evolution.strategy import ALGORITHMS, Algorithm, Search, Strategy
from flappy.games import Outcome
from flappy.parsing.checked import own_code
from flappy.plugins import saved_state
from flappy.plugins.labels import Own
from flappy.system import seeds
from flappy.system.draws import seeding_globals


@ALGORITHMS.register("own")
@dataclass(frozen=True)
class OwnAlgorithm(Algorithm):
    code: Annotated[Own, own_code("algo")]
    kwargs: dict[str, Any]

    def strategy(self, search: Search) -> Strategy:
        return OwnStrategy(self, search)


class OwnStrategy(Strategy):
    """Seeds and checks each call. Unless theirs has a `state_dict`, its attributes are saved."""

    def __init__(self, settings: OwnAlgorithm, search: Search) -> None:
        super().__init__(settings, search)
        self._own = settings.code
        # The latest genomes, which are saved for replay --flock.
        self.played = torch.zeros(search.population_size, search.size, device=search.device)
        self._theirs: Any = self._call("start", self._own.required(), search, **settings.kwargs)
        if not (hasattr(self._theirs, "ask") and hasattr(self._theirs, "tell")):
            raise self._own.fault("must be a class with the methods `ask` and `tell`")

    def _call(self, purpose: str, method: Any, *args: Any, **kwargs: Any) -> Any:
        seed = seeds.derive(self.search.seed, purpose, self.generation)
        with seeding_globals(seed), self._own.running():
            return method(*args, **kwargs)

    def ask(self) -> Tensor:
        ask, shapes = self._theirs.ask, {"[P, D]": self.played.shape}
        genomes = checked_genomes(self._own, self._call("ask", ask), shapes, ask)
        self.played = genomes.to(self.search.device)
        return self.played

    def tell(self, fitness: Tensor, outcome: Outcome) -> None:
        tell, more = self._theirs.tell, {}
        if "outcome" in inspect.signature(tell).parameters:
            more["outcome"] = outcome.map(torch.clone)
        self._call("tell", tell, fitness.float().clone(), **more)
        with self._own.running():
            self.mutation_size = float(getattr(self._theirs, "mutation_size", 0.0))
            columns = getattr(self._theirs, "history_columns", {})
            self.history_columns = {name: float(value) for name, value in columns.items()}

    def state_dict(self) -> dict[str, Any]:
        if hasattr(self._theirs, "state_dict"):
            state = self._call("save", self._theirs.state_dict)
        else:
            state = {k: v for k, v in vars(self._theirs).items() if not self._is_given(v)}
        return saved_state.saved(state) | super().state_dict()

    def _is_given(self, value: Any) -> bool:
        """Whether the constructor sets it anyway."""
        return value is self.search or inspect.isroutine(value) or inspect.isclass(value)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        if not self.generation:  # the constructor has made whatever could not be saved
            state = {**state, "unsaved": []}
        values = saved_state.restored(state, "strategy", self.search.device)
        if hasattr(self._theirs, "load_state_dict"):
            self._call("load", self._theirs.load_state_dict, values)
        else:
            vars(self._theirs).update(values)
