"""What every game and model must keep to: it repeats, and no episode depends on another.

A *rule* here is any part of their code, as a function from named tensors [P, E, ...] to others.
The first include the state's fields.
"""

from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from flappy.errors import BrokenContract
from flappy.games.game import Game
from flappy.games.state import ALIVE, Outcome, State, tensors_in
from flappy.plugins.divergence import line_that_differs, line_that_draws
from flappy.plugins.lines import current_line, defined_at, failed_line

Values = dict[str, Tensor]
Rule = Callable[[Values], Values]

MUST_REPEAT = (
    "a game must repeat exactly, with the same values for the same state: keep all that changes "
    "in the state, and draw random numbers with `courses.draw`"
)
MUST_NOT_MIX = "an episode must not depend on the others in its batch"
MUST_NOT_WRITE = "observe and step must not change the state that they are given"
_ANY_SHAPE = (
    "P and E change as an engine drops the dead, so take them from the state's tensors, and each "
    "episode's course from `state.course`"
)
TOLERANCE = 1e-4  # of a float, as a share of its size where that is above 1
_NUDGE, _NUDGES = 2e-6, 8  # for a last bit that has crossed a threshold
_TRIES = 4  # at finding a line, since random numbers may come out alike


def check_contract(rule: Rule, given: Values, step: int, line: str, episode: int = 0) -> None:
    """Raise BrokenContract, with the line at fault, unless the rule keeps to it for the living.

    `episode`, a flat index, is played alone; or if it is dead, the next one that is not. `line` is
    named if no better one is found.
    """
    rule, results = for_the_living(_for_any_shape(rule)), list[Values]()
    before = {f"`{name}`": values.clone() for name, values in given.items()}
    if drawn := line_that_draws(lambda: results.append(rule(given))):
        raise draws_at(drawn)
    if name := _differing(before, dict(zip(before, given.values(), strict=True))):
        raise BrokenContract(f"{line}: {MUST_NOT_WRITE}, but {name} changes at step {step:,}")
    with redirect_stdout(None), _TakingBranches(given) as branches:
        again = results[0]  # unless a branch that play never takes raises an error
        with suppress(Exception):
            again = rule(given)
    if _differing(results[0], again):
        _check_repeats(rule, given, results[0], step, line)
        if not branches.lines:
            raise _unrepeatable(line, _differing(results[0], again), step)
        does = f"but `if …any():` here changes {_differing(results[0], again)} for all of them"
        raise BrokenContract(f"{branches.lines[-1]}: {MUST_NOT_MIX}, {does}; use `torch.where`")
    living = np.flatnonzero(given["cause"].numpy() == ALIVE)
    alone = living[np.searchsorted(living, episode) % len(living)]
    _check_alone(rule, given, results[0], step, line, int(alone))


def check_the_dead(game: Game, before: State, after: State) -> None:
    """Raise BrokenContract if a step has changed the outcome of an episode that had ended."""
    dead = (before.cause != ALIVE).flatten().nonzero()
    if not len(dead):
        return
    first, last = (selected(named_outcome(game, state), dead) for state in (before, after))
    if name := _differing(first, last):
        same_time = selected(named_outcome(game, replace(after, time=before.time)), dead)
        line = defined_at(game.step if _differing(first, same_time) else game.outcome)
        raise BrokenContract(
            f"{line}: the dead must stay dead, but {name} changes for them at step {after.time:,}; "
            "use `state.advanced`, and `state.steps` in place of `state.time`"
        )


def for_the_living(rule: Rule) -> Rule:
    """The rule with zeros for the dead, who stay in a batch, but whose results mean nothing."""

    def masked(given: Values) -> Values:
        results, dead = rule(given), given["cause"] != ALIVE
        if not dead.any():
            return results
        return {name: t.index_put((dead,), t.new_zeros(())) for name, t in results.items()}

    return masked


def _for_any_shape(rule: Rule) -> Rule:
    def checked(given: Values) -> Values:
        try:
            results = rule(given)
        except (RuntimeError, IndexError) as error:
            raise BrokenContract(f"{failed_line(error)}: {_ANY_SHAPE}") from error
        if any(values.shape[:2] != given["cause"].shape for values in results.values()):
            raise BrokenContract(_ANY_SHAPE)
        return results

    return checked


def _check_repeats(rule: Rule, given: Values, first: Values, step: int, line: str) -> None:
    """Raise BrokenContract unless the rule gives `first` once more."""
    if name := _differing(first, rule(given)):
        run = (lambda: rule(given), _numbers)
        found = (line_that_differs(run, run) for _ in range(_TRIES))
        raise _unrepeatable(next(filter(None, found), line), name, step)


def is_a_power_of_two(number: int) -> bool:
    """For choosing the steps at which to check, where every step would take too long."""
    return number.bit_count() == 1


def draws_at(line: str) -> BrokenContract:
    return BrokenContract(f"{line} draws from a global random generator; {MUST_REPEAT}")


def _unrepeatable(line: str, name: str, step: int) -> BrokenContract:
    return BrokenContract(
        f"{line} makes {name} differ at a second try of step {step:,}; {MUST_REPEAT}"
    )


def _check_alone(rule: Rule, given: Values, wanted: Values, step: int, line: str, at: int) -> None:
    place = torch.tensor([[at]])
    alone, count = selected(given, place), given["cause"].numel()
    found, wanted = rule(alone), selected(wanted, place)
    if wrong := beyond_rounding(rule, alone, found, wanted):
        in_batch = (lambda: rule(given), lambda value: _numbers(value, count, at))
        line = line_that_differs(in_batch, (lambda: rule(alone), _numbers)) or line
        raise BrokenContract(
            f"{line}: {MUST_NOT_MIX}, but {next(iter(wrong))} does, at step {step:,}"
        )


def named(state: State) -> Values:
    """Its fields, by the names that a message gives them."""
    return {f"`{name}`": values for name, values in state.tensors().items()}


def named_outcome(game: Game, state: State) -> Values:
    outcome = game.outcome(state)
    facts = {"score": outcome.score, "steps": outcome.steps, "cause": outcome.cause}
    return {f"the outcome's `{name}`": v for name, v in (facts | outcome.counters).items()}


def in_two_rows(episodes: Tensor) -> Tensor:
    """Flat indices [N] as [2, about N / 2], so that mixing along either axis shows."""
    return torch.from_numpy(np.resize(episodes.numpy(), (2, -(-len(episodes) // 2))))


def selected(values: Values, episodes: Tensor) -> Values:
    """The episodes at these flat indices [P', E']."""
    return {name: tensor.flatten(0, 1)[episodes] for name, tensor in values.items()}


def beyond_rounding(rule: Rule, given: Values, wanted: Values, found: Values) -> Values:
    """By name, the episodes [P, E] in which `found` is not what the rule gave, which is `wanted`.

    A value passes if the rule gives it, or values to both sides of it, for slightly other floats.
    """
    low, high, generator = dict(wanted), dict(wanted), torch.Generator().manual_seed(0)

    floats = {name: values for name, values in given.items() if values.is_floating_point()}
    for _ in range(_NUDGES):
        if not (wrong := outside(found, low, high)):
            break
        nudges = {
            name: _NUDGE
            * (1 + values.abs().nan_to_num())
            * torch.randn(values.shape, generator=generator)
            for name, values in floats.items()
        }
        for sign in (1, -1):
            other = rule(given | {name: floats[name] + sign * nudges[name] for name in floats})
            low |= {name: _real(low[name]).fmin(_real(other[name])) for name in wrong}
            high |= {name: _real(high[name]).fmax(_real(other[name])) for name in wrong}
    return outside(found, low, high)


@np.errstate(over="ignore")
def outside(found: Values, low: Values, high: Values) -> Values:
    """By name, the episodes [P, E] with a value that is out of this range, if there are any."""
    wrong = {}
    for name, values in found.items():
        # NumPy takes a fifth of torch's time on small arrays.
        x, least, most = (_real(part).numpy() for part in (values, low[name], high[name]))
        if x.dtype.kind == "f":
            slack = TOLERANCE * (1 + np.minimum(abs(least), np.finfo(x.dtype).max / 2))
            inside = (least - slack <= x) & (x <= most + slack) | (np.isnan(x) & np.isnan(least))
        else:
            inside = (least <= x) & (x <= most)
        if not inside.all():
            wrong[name] = torch.from_numpy(~inside.reshape(*x.shape[:2], -1).all(2))
    return wrong


def _real(values: Tensor) -> Tensor:
    """In a dtype that NumPy has, and that has an order."""
    if values.is_complex():
        return torch.view_as_real(values.detach())
    return values.detach().float() if values.dtype == torch.bfloat16 else values.detach()


def _differing(first: Values, again: Values) -> str:
    """The name of a value that differs, or "" if none does."""
    return next(iter(outside(again, first, first)), "")


def _numbers(value: Any, episodes: int = 1, episode: int = 0) -> np.ndarray | None:
    """One episode's numbers in a variable, if it is a tensor or a state of so many episodes."""
    if isinstance(value, State | Outcome):
        parts = [_numbers(part, episodes, episode) for part in tensors_in([*vars(value).values()])]
        return np.concatenate(
            [part.astype(float) for part in parts if part is not None] or [np.zeros(0)]
        )
    if isinstance(value, int | float | np.ndarray):
        value = torch.tensor(value) if np.asarray(value).dtype.kind in "bif" else None
    if not isinstance(value, Tensor):
        return None
    if episodes not in (1, value.shape[:1].numel(), value.shape[:2].numel()):
        return None
    with suppress(RuntimeError):  # one inside `vmap` has no numbers
        return _real(value).reshape(episodes, -1)[episode].numpy().copy()
    return None


class _TakingBranches(TorchFunctionMode):
    """Answers `mask.any()` as if another episode had made it true, once at each line.

    So a branch that must change nothing for the rest is tried before its rare event has come. That
    is only for a mask [P, E, ...] that is made from values in which the living differ.
    """

    def __init__(self, given: Values) -> None:
        self.lines: list[str] = []
        self._batch = given["cause"].shape
        living = {name: values[given["cause"] == ALIVE] for name, values in given.items()}
        self._varying = {id(given[k]): given[k] for k, v in living.items() if (v != v[:1]).any()}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs := kwargs or {}))
        if not any(id(tensor) in self._varying for tensor in tensors_in([*args, *kwargs.values()])):
            return result
        self._varying |= {id(tensor): tensor for tensor in tensors_in(result)}
        asks_all = func in (Tensor.any, torch.any) and len(args) == 1 and not kwargs
        asks_all = asks_all and args[0].shape[:2] == self._batch
        if asks_all and not result and (line := current_line()) not in self.lines:
            self.lines.append(line)
            return ~result
        return result
