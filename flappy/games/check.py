"""`check_game`: the rules that every game must keep, as a test that says what is wrong."""

import inspect
from dataclasses import replace

import torch
from torch import Tensor

from flappy.errors import BrokenContract
from flappy.games import ALIVE, WON, Courses, Game, State
from flappy.games.actions import action_dtype, action_shape, all_logits, decide, seen_shape
from flappy.games.contract import (
    MUST_NOT_MIX,
    MUST_NOT_WRITE,
    MUST_REPEAT,
    Values,
    check_contract,
    check_the_dead,
    draws_at,
    in_two_rows,
    is_a_power_of_two,
    named,
    named_outcome,
    selected,
)
from flappy.games.sides import players, sides
from flappy.plugins.divergence import line_that_draws
from flappy.plugins.lines import defined_at
from flappy.system.torch_state import standard_torch

_PLAYERS, _COURSES = 6, 5


@standard_torch()
def check_game(game: Game, steps: int = 300, thorough: bool = True) -> None:
    """Play `game` at random for up to `steps`, and raise AssertionError at a broken rule.

    Unless it is `thorough`, only a few of the steps are tried again, and alone.
    """
    for key in ("causes", "actions"):
        names = getattr(game, key, None)
        _require(
            isinstance(names, tuple | list), f"`{key}` must be a tuple of names, such as ('a',)"
        )
    _require(players(game) in (1, 2), f"`players` must be 1 or 2, not {players(game)!r}")
    _check_bounds(game)
    generator, courses = torch.Generator().manual_seed(0), Courses.test(_COURSES)
    state = _checked_reset(game, courses)
    # Players range from calm to frantic, so that some last.
    bias = torch.linspace(-2, 1, _PLAYERS)[:, None, None] if game.logits == 1 else 0

    for time in range(min(steps, game.default_max_steps)):
        logits = torch.randn(_PLAYERS, _COURSES, all_logits(game), generator=generator) + bias
        if game.masked_choices:
            _check_legal(game, state)
        action = decide(game, state, logits)
        _check_action(game, action)
        before, after = state.map(torch.clone), _step(game, state, action)
        _check_shapes(game, after)
        game.observe(state)
        _same(state, before, MUST_NOT_WRITE)
        _check_contract(game, state, after, logits, thorough or is_a_power_of_two(time + 1))
        _check_step(game, state, after, time)
        if not (after.cause == ALIVE).any():
            break
        state = after


def _checked_reset(game: Game, courses: Courses) -> State:
    def reset() -> State:
        return game.reset(courses, _PLAYERS)

    if line := line_that_draws(reset):
        raise AssertionError(draws_at(line))
    state, line = reset(), defined_at(game.reset)
    _require(bool((state.cause == ALIVE).all()), "reset must leave everyone alive")
    _require(not state.steps.any() and state.time == 0, "reset must start `steps` and `time` at 0")
    _check_shapes(game, state)
    _same(state, reset(), f"{line}: {MUST_REPEAT}")
    first = state.select(torch.arange(_COURSES).expand(_PLAYERS, -1))
    _same(state, first, "reset must start every individual alike on one course")
    alone = game.reset(courses[-1:], 1)
    last = replace(state.select(torch.tensor([[-1]])), course=alone.course)
    _same(last, alone, f"{line}: {MUST_NOT_MIX}")
    return state


def _check_contract(game: Game, state: State, after: State, logits: Tensor, fully: bool) -> None:
    def rule(given: Values) -> Values:
        now = state.with_tensors(given)
        action = decide(game, now, given["the logits"])
        results = {"observe": game.observe(now), "act": action} | named(game.step(now, action))
        return results | named_outcome(game, now)

    repacked = in_two_rows(torch.arange(count := state.cause.numel()))
    given = selected(state.tensors() | {"the logits": logits}, repacked)
    try:
        if fully:
            check_contract(rule, given, after.time, defined_at(game.step), -state.time % count)
        check_the_dead(game, state, after)
    except BrokenContract as breach:
        raise AssertionError(breach) from None


def _check_bounds(game: Game) -> None:
    if (bounds := game.action_bounds) is not None:
        pairs = all(isinstance(b, tuple | list) and len(b) == 2 and b[0] <= b[1] for b in bounds)
        _require(
            pairs and len(bounds) == len(game.actions) > 0,
            "`action_bounds` must have a (low, high) for each of `actions`, such as ((-1, 1),)",
        )


def _check_legal(game: Game, state: State) -> None:
    shape, line = (*state.cause.shape, *sides(game), len(game.actions)), defined_at(game.legal)
    axes = "[P, E, 2, actions]" if sides(game) else "[P, E, actions]"
    wanted = f"{line}: `legal(self, state)` must return bools {axes}, or have another name"
    _require(len(inspect.signature(game.legal).parameters) == 1, wanted)
    _require(not game.action_bounds, f"{line}: `legal` is for choices, not continuous actions")
    legal = game.legal(state)
    _require(
        isinstance(legal, Tensor) and (legal.shape, legal.dtype) == (shape, torch.bool), wanted
    )


def _check_action(game: Game, action: Tensor) -> None:
    own = action_shape(game)
    wanted = ", ".join(["P", "E", *map(str, own)])
    _require(
        action.shape == (_PLAYERS, _COURSES, *own),
        f"act must return [{wanted}], not {list(action.shape)}",
    )
    if action_dtype(game) == torch.int64:
        known = (action >= 0) & (action < len(game.actions))
        _require(bool(known.all()), "act must return indices into `actions`")


def _step(game: Game, state: State, action: Tensor) -> State:
    try:
        return game.step(state, action)
    except RuntimeError as error:
        if "bool" not in str(error).lower() or game.action_bounds:
            raise
        raise AssertionError(
            f"`step` gets int64 actions, and `action.bool()` makes a mask of them ({error})"
        ) from error


def _check_shapes(game: Game, state: State) -> None:
    batch = (_PLAYERS, _COURSES)
    for name, value in state.tensors().items():
        _require(
            value.shape[:2] == batch,
            f"the state's `{name}` must start with [P, E], not {list(value.shape)}",
        )
    seen, expected = game.observe(state), [*batch, *seen_shape(game)]
    for_two = list(seen.shape) == [*batch, 2, *expected[2:]]
    hint = "; a game of two needs `players = 2`" if for_two else ""
    _require(
        list(seen.shape) == expected,
        f"observe must return {expected}, not {list(seen.shape)}{hint}",
    )
    _require(seen.dtype == torch.float32, f"observe must return float32, not {seen.dtype}")
    _require(
        bool(seen[state.cause == ALIVE].isfinite().all()),
        f"`observe` must not return NaN or infinity, as it does after step {state.time}",
    )
    names = len(game.observation_names)
    _require(
        names in (0, seen.shape[-1]),
        f"`observation_names` must have {seen.shape[-1]} names, not {names}",
    )
    outcome = game.outcome(state)
    _require(
        all(values.shape == batch for values in outcome.tensors()),
        "an Outcome's tensors must be [P, E]",
    )


def _check_step(game: Game, before: State, after: State, time: int) -> None:
    alive = before.cause == ALIVE
    _require(after.time == time + 1, "step must add 1 to `time`, as `state.advanced` does")
    known = (after.cause >= WON) & (after.cause <= len(game.causes))
    _require(
        bool(known.all()),
        f"at step {after.time}, `step` must give a `cause` of ALIVE, WON, or 1 + an index into "
        "`causes`",
    )
    _require(
        torch.equal(after.steps, before.steps + alive), "`steps` must count the steps of the living"
    )


def _same(a: State, b: State, rule: str) -> None:
    for name, value in a.tensors().items():
        _close(value, getattr(b, name), f"{rule} (`{name}` differs at step {a.time})")


def _close(a: Tensor, b: Tensor, rule: str) -> None:
    """Floats may round differently from one place in a batch to another."""
    tolerance = 1e-4 if a.is_floating_point() else 0
    _require(
        a.shape == b.shape and torch.allclose(a, b.to(a), tolerance, tolerance, equal_nan=True),
        rule,
    )


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise AssertionError(rule)
