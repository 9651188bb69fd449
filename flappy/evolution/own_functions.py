"""Running a user's own fitness and operators, and checking what they return."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Generator, Tensor

from flappy.evolution.sampling import pick
from flappy.evolution.selection import ranking
from flappy.games import Outcome
from flappy.plugins import saved_state
from flappy.plugins.labels import Own, OwnCodeFailed
from flappy.system.draws import seeding_globals

# A player's fitness depends on its own episodes alone, or on the others or on earlier calls too.
# A *cost* falls as the score rises.
FitnessKind = Literal["individual", "individual cost", "population", "population cost"]


def fitness(own: Own, outcome: Outcome, seed: int, training: bool = False) -> Tensor:
    """A value for each episode [P, E], or for each individual [P, 1].

    Only a call for `training` adds to what the function keeps.
    """
    hint = f" (the game's counters are: {', '.join(outcome.counters) or 'none'})"
    code = own.required() if training else saved_state.isolated_copy(own.required())
    with seeding_globals(seed), own.running(hint):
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
    return checked_genomes(own, result, {"[N, D]": parents[0].shape}).to(parents[0].device)


def _called(own: Own, generator: Generator, *given: Any) -> Any:
    with seeding_globals(int(pick(2**62, 1, generator))), own.running():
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


def checked_genomes(
    own: Own, result: Any, shapes: Mapping[str, tuple], where: Any = None
) -> Tensor:
    genomes = _tensor(own, result, shapes, where).to(torch.float32, copy=True).contiguous()
    if not genomes.isfinite().all():
        raise own.fault("returned genomes that hold NaN or infinity", where)
    return genomes
