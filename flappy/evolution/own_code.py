"""Running a user's own fitness, operators and strategy, and checking what they return."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import torch
from torch import Generator, Tensor

from flappy.evolution.sampling import pick
from flappy.evolution.selection import ranking
from flappy.evolution.strategy import Algorithm, Search, Strategy
from flappy.games import Outcome
from flappy.parsing.checked import own_code
from flappy.plugins import saved_state
from flappy.plugins.labels import Own, OwnCodeFailed
from flappy.system import seeds

# A player's fitness depends on its own episodes alone, or on the others or on earlier calls too.
# A *cost* falls as the score rises.
FitnessKind = Literal["individual", "individual cost", "population", "population cost"]


def fitness(own: Own, outcome: Outcome, seed: int, training: bool = False) -> Tensor:
    """A value for each episode [P, E], or for each individual [P, 1].

    Only a call for `training` adds to what the function keeps.
    """
    hint = f" (the game's counters are: {', '.join(outcome.counters) or 'none'})"
    code = own.required() if training else saved_state.isolated_copy(own.required())
    with seeds.seeding_globals(seed), own.running(hint):
        result = code(outcome.map(torch.clone))
    shape = outcome.score.shape
    values = _tensor(own, result, {"[P, E]": shape, "[P]": shape[:1]}).to(outcome.score.device)
    return values.double().view(len(values), -1)


def fitness_kind(own: Own, outcome: Outcome, values: Tensor, seed: int) -> FitnessKind | None:
    """Find out what the fitness goes by, from the `values` that it gave for this outcome.

    It is tried on the best and on the worst individual, with copies of it in the others' places.
    None if they are equally fit, which shows nothing.
    """
    order = ranking(means := values.mean(1))
    best, worst = int(order[0]), int(order[means[order].isnan().logical_not().sum() - 1])
    if not means[best] > means[worst]:
        return None

    def among_copies(row: int, more_score: int = 0) -> Tensor:
        copies = outcome.map(lambda facts: facts[row].expand_as(facts))
        return fitness(own, replace(copies, score=copies.score + more_score), seed)[row]

    with suppress(OwnCodeFailed):
        alone = all(torch.allclose(among_copies(r), values[r], 1e-6, 0) for r in (best, worst))
        # Validation has other numbers of individuals and of courses.
        one = outcome.map(lambda facts: facts[best].repeat(1, 2))
        if alone and not fitness(own, one, seed).isnan().any():
            falls = among_copies(best, 1).mean() < means[best]
            return "individual cost" if falls else "individual"
    with suppress(OwnCodeFailed):  # does the highest score come last, and the lowest first?
        score = outcome.score.clone()
        score[best], score[worst] = outcome.score.amax(0) + 1, outcome.score.amin(0) - 1
        swapped = ranking(fitness(own, replace(outcome, score=score), seed).mean(1))
        if (swapped[0], swapped[-1]) == (worst, best):
            return "population cost"
    return "population"


def selection(own: Own, fitness: Tensor, count: int, generator: Generator) -> Tensor:
    """The rows [count] of the individuals that breed."""
    if not count:
        return fitness.new_zeros(0, dtype=torch.long)
    result = _called(own, generator, fitness.where(~fitness.isnan(), -torch.inf), count)
    rows = _tensor(own, result, {"[count]": (count,)})
    if rows.is_floating_point() or rows.dtype == torch.bool:
        raise own.fault(f"must return whole numbers, the rows of the parents, not {rows.dtype}")
    if rows.min() < 0 or rows.max() >= len(fitness):
        raise own.fault(f"must return rows from 0 to {len(fitness) - 1}")
    return rows.to(fitness.device, torch.long)


def children(own: Own, generator: Generator, *parents: Tensor) -> Tensor:
    """A mutation's genomes [N, D] from one such tensor, or a crossover's from two."""
    if not len(parents[0]):
        return parents[0]
    result = _called(own, generator, *(genomes.clone() for genomes in parents))
    return _genomes(own, result, {"[N, D]": parents[0].shape}).to(parents[0].device)


def _called(own: Own, generator: Generator, *given: Any) -> Any:
    with seeds.seeding_globals(int(pick(2**62, 1, generator))), own.running():
        return own.required()(*given)


def _tensor(own: Own, result: Any, shapes: Mapping[str, tuple], where: Any = None) -> Tensor:
    wanted = " or ".join(f"{name} = {list(shape)}" for name, shape in shapes.items())
    try:
        listed = isinstance(result, list | tuple)
        tensor = torch.as_tensor(np.array(result) if listed else result).detach()
    except (TypeError, ValueError, RuntimeError):
        found = "None" if result is None else f"a {type(result).__name__}"
        raise own.fault(f"returned {found}, and must return a tensor {wanted}", where) from None
    if tuple(tensor.shape) not in map(tuple, shapes.values()):
        raise own.fault(f"returned the shape {list(tensor.shape)}, not {wanted}", where)
    return tensor


def _genomes(own: Own, result: Any, shapes: Mapping[str, tuple], where: Any = None) -> Tensor:
    genomes = _tensor(own, result, shapes, where).to(torch.float32, copy=True).contiguous()
    if not genomes.isfinite().all():
        raise own.fault("returned genomes that hold NaN or infinity", where)
    return genomes


@dataclass(frozen=True)
class OwnAlgorithm(Algorithm):
    code: Annotated[Own, own_code("algo")]
    kwargs: dict[str, Any]

    def strategy(self, search: Search) -> Strategy:
        return _OwnStrategy(self, search)


class _OwnStrategy(Strategy):
    """Any class with `ask` and `tell`. Unless it has a `state_dict`, its attributes are saved."""

    def __init__(self, settings: OwnAlgorithm, search: Search) -> None:
        self._own, self._search, self._generation = settings.code, search, 0
        self._played = torch.zeros(search.population_size, search.size)  # for replay --flock
        self._theirs: Any = self._call("start", self._own.required(), search, **settings.kwargs)
        if not (hasattr(self._theirs, "ask") and hasattr(self._theirs, "tell")):
            raise self._own.fault("must be a class with the methods `ask` and `tell`")

    def _call(self, purpose: str, method: Any, *args: Any, **kwargs: Any) -> Any:
        seed = seeds.derive(self._search.seed, purpose, self._generation)
        with seeds.seeding_globals(seed), self._own.running():
            return method(*args, **kwargs)

    @property
    def mutation_size(self) -> float:
        return float(getattr(self._theirs, "mutation_size", 0.0))

    def ask(self) -> Tensor:
        search, ask = self._search, self._theirs.ask
        shapes = {"[P, D]": (search.population_size, search.size)}
        self._played = _genomes(self._own, self._call("ask", ask), shapes, ask).to(search.device)
        return self._played

    def tell(self, fitness: Tensor) -> None:
        self._call("tell", self._theirs.tell, fitness.float().clone())
        self._generation += 1

    def state_dict(self) -> dict[str, Any]:
        theirs = self._theirs
        if hasattr(theirs, "state_dict"):
            state = self._call("save", theirs.state_dict)
        else:
            state = {k: v for k, v in vars(theirs).items() if not self._is_given(v)}
        return saved_state.saved(state) | {"played": self._played}

    def _is_given(self, value: Any) -> bool:
        """Whether the constructor sets it anyway."""

        return value is self._search or inspect.isroutine(value) or inspect.isclass(value)

    def load_state_dict(self, state: Mapping[str, Any], generation: int) -> None:
        self._generation = generation
        self._played = self._search.stored(state, "played", *self._played.shape)
        state = state if generation else {**state, "unsaved": []}  # the constructor has made them
        values = saved_state.restored(state, "strategy", self._search.device)
        if hasattr(self._theirs, "load_state_dict"):
            self._call("load", self._theirs.load_state_dict, values)
        else:
            vars(self._theirs).update(values)
