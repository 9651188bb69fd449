"""Running a user's own fitness, operators and strategy, and checking what they return."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from torch import Generator, Tensor
from torch.utils._pytree import tree_map_only

from flappy.checks.errors import BadInput
from flappy.checks.own import Own
from flappy.checks.parsing import own_code
from flappy.evolution.base import Algorithm, Search, Strategy
from flappy.evolution.sampling import pick
from flappy.games import Outcome
from flappy.system import seeds

_STORABLE = (Tensor, bool, int, float, str, type(None))


def fitness(own: Own, outcome: Outcome, seed: int) -> Tensor:
    """A value for each episode [P, E], or for each individual [P, 1]."""
    hint = f" (the game's counters are: {', '.join(outcome.counters) or 'none'})"
    with seeds.seeding_globals(seed), own.running(hint):
        result = own.required()(outcome.map(torch.clone))
    shape = outcome.score.shape
    values = _tensor(own, result, {"[P, E]": shape, "[P]": shape[:1]}).to(outcome.score.device)
    values = values.double().view(len(values), -1)
    if values.isnan().any(1).all():
        raise own.fault("returned NaN for every individual")
    return values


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
            state = dict(self._call("save", theirs.state_dict))
        else:
            state = {k: v for k, v in vars(theirs).items() if not self._is_given(v)}
        packed = {name: _packed(value) for name, value in state.items()}
        unsaved = [name for name, value in packed.items() if not _storable(value)]
        saved = {name: value for name, value in packed.items() if name not in unsaved}
        return {"own": saved, "unsaved": unsaved, "played": self._played}

    def _is_given(self, value: Any) -> bool:
        """Whether the constructor sets it anyway."""

        return value is self._search or inspect.isroutine(value) or inspect.isclass(value)

    def load_state_dict(self, state: Mapping[str, Any], generation: int) -> None:
        self._generation, own = generation, state.get("own")
        if not isinstance(own, dict):
            raise BadInput("its strategy is damaged")
        self._played = self._search.stored(state, "played", *self._played.shape)
        if generation and (unsaved := state.get("unsaved")):
            raise BadInput(
                f"it lacks the strategy's {', '.join(map(str, unsaved))}, since only tensors, "
                "arrays and plain values are saved; give it `state_dict` and `load_state_dict`"
            )
        values = {name: _unpacked(value, self._search.device) for name, value in own.items()}
        if hasattr(self._theirs, "load_state_dict"):
            self._call("load", self._theirs.load_state_dict, values)
        else:
            vars(self._theirs).update(values)


def _packed(value: Any) -> Any:
    """A copy that `weights_only` can load, with NumPy's arrays marked as such."""

    def pack(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            return leaf.detach().cpu().clone()
        return {"numpy": torch.tensor(leaf)} if leaf.dtype.kind in "biuf" else leaf

    return tree_map_only((Tensor, np.ndarray, np.generic), pack, value)


def _storable(value: Any) -> bool:
    if type(value) is dict:
        return all(map(_storable, (*value, *value.values())))
    return all(map(_storable, value)) if type(value) in (list, tuple) else type(value) in _STORABLE


def _unpacked(value: Any, device: torch.device) -> Any:
    if isinstance(value, dict):
        if list(value) == ["numpy"]:
            return value["numpy"].numpy().copy()[()]
        return {key: _unpacked(part, device) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_unpacked(part, device) for part in value)
    return value.to(device, copy=True) if isinstance(value, Tensor) else value
