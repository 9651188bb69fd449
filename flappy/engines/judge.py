"""The user's Python is the judge: what an engine plays is held to the code as it is written.

A kernel must give what that code gives. Floats differ in their last bits, and a game may grow that
difference without bound. So where two plays end differently, each step is compared by itself, from
the state that the kernel reached. The code in turn must keep to games/contract.py.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from flappy.engines.engine import TRACE_STEPS, Playback, plays_users_code
from flappy.errors import BadInput, BrokenContract, Unsupported
from flappy.games import ALIVE, Courses, Game, State
from flappy.games.actions import (
    action_dtype,
    action_shape,
    all_logits,
    blank_record,
    decide,
    from_shares,
)
from flappy.games.contract import (
    Values,
    beyond_rounding,
    check_contract,
    check_the_dead,
    for_the_living,
    in_two_rows,
    is_a_power_of_two,
    named,
    named_outcome,
    outside,
    selected,
)
from flappy.games.interfaces import Piloted, required
from flappy.games.senses import sensed
from flappy.games.state import tensors_in
from flappy.networks import Actions, Pilot, Policy, Population, expressed
from flappy.plugins.lines import defined_at, naming_bad_indices
from flappy.system import deadline
from flappy.system.torch_state import standard_torch

Begin = Callable[[Policy, Courses], Playback]
Check = Callable[[], None]  # raises if it is time to stop

# Work is counted in calls to torch, and not in seconds, so that a verdict is the same everywhere.
_THOROUGH, _BRIEF = 500_000, 2000  # for a user's code, and for ours
THOROUGH_SECONDS = 2  # about
_NUMBERS_A_CALL = 2000  # that take as long as a call does
_COMPARISON_COST, _CONTRACT_COST = 4, 10  # of judging a step, in plain steps
_FEW_COURSES, _UNDER_WAY = 16, 32  # the second in steps
_SPARSE_STEPS, _MOST_NAMED = (8, 256), 64
_ROUNDED_SHARE = 0.02  # of the episodes; more would not be chance
TRIED_STEPS = 200  # of random players, for a new kernel

_ACTION, _MEMORY, _PLAYER, _ROUNDING = "the action", "the network's memory", "player", "rounding"
_LOGIT_ROUNDING = 50  # times a nudge, since a logit's sum may have had large terms
_INSTEAD = "let it depend on the state alone, and not on ties or a float's last bit"
_CPU = torch.device("cpu")


def _no_limit() -> None:
    pass


@naming_bad_indices()
@standard_torch(threads=1)
@torch.no_grad()
def judge_kernel(
    game: Game,
    begin: Begin,
    as_written: Begin,
    policy: Policy,
    courses: Courses,
    max_steps: int,
    effort: float,
) -> None:
    """Follow one player's episodes, and raise Unsupported or BrokenContract at what is wrong.

    `begin` starts them on the kernel, and `as_written` on the tensor engine. Every step is covered,
    on as many courses as the effort allows. Past the length that it allows for a few courses, only
    some steps are.
    """
    trial, few = _Trial(game, policy, compiled=True), courses[:_FEW_COURSES]
    theirs, scouts = plays_users_code(game, policy), begin(policy, few)
    sample = _under_way(begin(policy, few), max_steps) if theirs else scouts
    budget = _Budget(effort * (_THOROUGH if theirs else _BRIEF), *trial.work_in_a_step(sample))
    scouts = scouts._replace(start=_skipped(scouts, min(max_steps, budget.steps(len(few)))))
    courses = courses[: budget.courses(scouts.start.time)]
    reach = min(max_steps, budget.steps(len(courses)))

    # Two plays that end alike cost less than comparing each step, and are as good for the figures.
    if differing := _differences_at(reach, game, (begin, as_written), policy, courses, max_steps):
        if differing == {"floats"}:  # as they soon do in most games of floats
            reach //= _COMPARISON_COST
        trial.follow(begin(policy, courses), range(reach))
    with suppress(deadline.OutOfTime):
        ends = _skipped(scouts, max_steps, deadline.check).steps.flatten().tolist()
        times = _some_times(reach, ends, scouts.integers, budget.steps(len(few)))
        trial.follow(begin(policy, few), times, deadline.check)


@naming_bad_indices()
@standard_torch(threads=1)
@torch.no_grad()
def judge_code(
    game: Game, begin: Begin, policy: Policy, courses: Courses, max_steps: int, effort: float
) -> None:
    """As `judge_kernel`, for the tensor engine, whose code need only keep to the contract."""
    trial, few = _Trial(game, policy, compiled=False), courses[:_FEW_COURSES]
    work = effort * _THOROUGH / _CONTRACT_COST
    budget = _Budget(work, *trial.work_in_a_step(_under_way(begin(policy, few), max_steps)))
    courses = courses[: budget.courses(max_steps)]
    reach = min(max_steps, budget.steps(len(courses)))
    later = _some_times(reach, [max_steps], (), budget.steps(len(few)))
    with suppress(deadline.OutOfTime):
        trial.follow(begin(policy, courses), sorted({*range(reach), *later}), deadline.check)


class _Budget(NamedTuple):
    work: float  # in all
    a_step: float  # whatever the number of episodes
    an_episode: float  # in each step

    def steps(self, courses: int) -> int:
        return max(1, int(self.work / (self.a_step + self.an_episode * courses)))

    def courses(self, steps: int) -> int:
        return max(_FEW_COURSES, int((self.work / max(1, steps) - self.a_step) / self.an_episode))


def _some_times(
    reach: int, ends: list[int], integers: Collection[int], affordable: float
) -> list[int]:
    """Choose steps to check: ever further apart, episodes' last, and near the rules' integers."""
    (least, most), last = _SPARSE_STEPS, max(1, *ends)
    count = min(most, least + int(affordable / 32)) if reach < last else least
    steps = {*np.geomspace(1, last, count).round().astype(int).tolist(), *ends[:least]}
    most_named = min(_MOST_NAMED, int(affordable / _COMPARISON_COST / 3))
    for number in sorted(n for n in integers if reach < n <= last)[:most_named]:
        steps |= {number, number + 1, number + 2}
    return sorted(step - 1 for step in steps if 0 < step <= last)


def _differences_at(
    time: int, game: Game, engines: Iterable[Begin], policy: Policy, courses: Courses, last: int
) -> set[str]:
    """How two plays differ: in "outcome", or in the "integers" or "floats" of the living."""
    found, wanted = (_skipped(begin(policy, courses), time).to(_CPU) for begin in engines)
    ours, theirs = named_outcome(game, found), named_outcome(game, wanted)
    if outside(ours, theirs, theirs):
        return {"outcome"}
    going_on = ((found.cause == ALIVE) & (time < last)).flatten().nonzero()
    ours, theirs = (selected(state.tensors(), going_on) for state in (found, wanted))
    names = outside(ours, theirs, theirs)
    return {"floats" if ours[name].is_floating_point() else "integers" for name in names}


@torch.no_grad()
def try_out(game: Game, begin: Begin, policy: Policy) -> None:
    """Judge a new kernel on a few steps of random players of the policy's kind."""
    generator = torch.Generator().manual_seed(0)
    count, spread = _FEW_COURSES, torch.logspace(-1.5, 0, _FEW_COURSES)[:, None]
    shape = (count, TRIED_STEPS, *action_shape(game))
    if isinstance(policy, Population):
        genomes = 3 * spread * torch.randn(count, policy.network.size, generator=generator)
        genomes[0] = policy.genomes[0].detach().cpu()
        policy = Population(policy.network, policy.network.with_inputs_hidden(genomes))
    elif isinstance(policy, Actions) and game.action_bounds:
        shares = torch.rand(shape, generator=generator)
        policy = Actions(from_shares(game, shares))
    elif isinstance(policy, Actions):
        actions = torch.randint(len(game.actions), shape, generator=generator)
        acts = torch.rand(shape, generator=generator).flatten(1) < spread
        policy = Actions(actions * acts.view(shape))
    times = sorted({int(n) - 1 for n in np.geomspace(1, TRIED_STEPS, 16)})
    try:
        with naming_bad_indices():
            playback = begin(policy, Courses.validation(4, 0))
            _Trial(game, policy, compiled=True).follow(playback, times)
    except (Unsupported, BrokenContract):
        raise
    except BadInput:  # the game's own mistake, which real play reports if it comes to it
        return


class _Step(NamedTuple):
    before: State
    memory: Tensor  # [P, E, M]
    action: Tensor
    after: State
    new_memory: Tensor


class _Trial:
    def __init__(self, game: Game, policy: Policy, compiled: bool) -> None:
        self._game, self._policy, self._compiled = game, expressed(policy), compiled
        self._contract = len(policy) == 1 and plays_users_code(game, policy)
        self._rounded: set[int] = set()  # the episodes whose results rounding has changed
        self._module: Any = None

    def work_in_a_step(self, playback: Playback) -> tuple[float, float]:
        """Measure a step's cost: a fixed part, and a part for each episode. Nothing is played."""
        state, memory = playback.start.to(_CPU), playback.memory().cpu()
        action = blank_record(self._game, *state.cause.shape)
        given, _ = self._batch(_Step(state, memory, action, state, memory))
        self._rule(given)  # which may fill caches
        with _Counting() as counting:
            self._rule(given)
        return counting.calls, counting.numbers / _NUMBERS_A_CALL / state.cause.numel()

    def follow(self, playback: Playback, times: Iterable[int], check: Check = _no_limit) -> None:
        """Judge the steps that begin at these times. A kernel's contract is tried at only some."""
        step = None
        for number, step in enumerate(_steps(playback, times, check), 1):
            given, found = self._batch(step)
            if self._compiled:
                self._compare(given, found, step.before.cause.numel())
            if self._contract and (not self._compiled or is_a_power_of_two(number)):
                self._check_contract(given, number % given[_PLAYER].numel())
        if self._contract and step:
            self._check_contract(given, 0)
            with suppress(IndexError):  # the game may have no further step
                action = step.action.to(action_dtype(self._game))
                check_the_dead(self._game, step.after, self._game.step(step.after, action))

    def _batch(self, step: _Step) -> tuple[Values, Values]:
        """What the episodes began with, and what the engine gave them.

        The dead stay in it for the contract's sake, as they do on the tensor engine.
        """
        self._state, (players, courses) = step.before, step.before.cause.shape
        kept = ((step.before.cause == ALIVE) | self._contract).flatten().nonzero()
        self._episodes = episodes = in_two_rows(kept[:, 0]) if players == 1 else kept
        action = {_ACTION: step.action.to(action_dtype(self._game))}
        given, found = step.before.tensors() | action, named(step.after)
        if not isinstance(self._policy, Actions):
            found |= action
            if step.memory.shape[2]:
                given[_MEMORY], found[_MEMORY] = step.memory, step.new_memory
        given, found = selected(given, episodes), selected(found, episodes)
        rounding = torch.zeros(*episodes.shape, all_logits(self._game))
        return given | {_PLAYER: episodes // courses, _ROUNDING: rounding}, found

    def _rule(self, given: Values) -> Values:
        """One step of the code as written. The game steps by the engine's action."""
        game, policy, state = self._game, self._policy, self._state.with_tensors(given)
        if isinstance(policy, Actions):
            return named(game.step(state, given[_ACTION]))
        if isinstance(policy, Pilot):
            advice = required(game, Piloted).advise(policy.name, state).to(action_dtype(game))
            return {_ACTION: advice} | named(game.step(state, given[_ACTION]))
        seen = sensed(policy.network, state, game.observe(state))
        logits, *memory = self._network(policy, given, seen)
        if given[_ROUNDING].any():
            size = 10 + logits.abs().amax(-1, keepdim=True)
            logits = logits + _LOGIT_ROUNDING * size * given[_ROUNDING]
        results = {"observe": seen, "the model": logits, _ACTION: decide(game, state, logits)}
        if memory:
            results[_MEMORY] = memory[0]
        return results | named(game.step(state, given[_ACTION]))

    def _network(self, policy: Population, given: Values, seen: Tensor) -> list[Tensor]:
        """The logits, and any new memory."""
        if len(policy) > 1 or self._module is None:
            rows = given[_PLAYER].flatten() if len(policy) > 1 else [0]
            self._module = policy.network.batched(policy.genomes.detach().cpu()[rows])
        shape = (1, -1) if len(policy) == 1 else (-1, 1)
        inputs = [seen, given[_MEMORY]] if _MEMORY in given else [seen]
        results = self._module(*(t.flatten(0, 1).unflatten(0, shape) for t in inputs))
        return [t.reshape(*seen.shape[:2], -1) for t in tensors_in(results)]

    def _compare(self, given: Values, found: Values, episodes: int) -> None:
        rule = for_the_living(self._rule)
        wanted, found = rule(given), for_the_living(lambda _: found)(given)
        if not (differing := outside(found, wanted, wanted)):
            return
        wrong = beyond_rounding(rule, given, wanted, found)
        for name in differing.keys() - {_ACTION, _MEMORY}:
            self._rounded.update(self._episodes[differing[name]].tolist())
        if not wrong and len(self._rounded) <= 1 + _ROUNDED_SHARE * episodes:
            return
        name, where = next(iter((wrong or differing).items()))
        self._check_contract(given, int(where.flatten().nonzero()[0]))
        step = f"when it is compiled, at step {self._state.time + 1:,}"
        if name in (_ACTION, _MEMORY):
            raise Unsupported(f"`observe`, the model or `act` changes {name} {step}; {_INSTEAD}")
        raise Unsupported(f"{defined_at(self._game.step)} gives another {name} {step}; {_INSTEAD}")

    def _check_contract(self, given: Values, episode: int) -> None:
        def with_outcome(given: Values) -> Values:
            return self._rule(given) | named_outcome(self._game, self._state.with_tensors(given))

        line = defined_at(self._game.step)
        check_contract(with_outcome, given, self._state.time + 1, line, episode)


def _steps(playback: Playback, times: Iterable[int], check: Check) -> Iterator[_Step]:
    """The steps that begin at these times, on the CPU, for as long as anyone is alive."""
    for time in times:
        before = _skipped(playback, time, check)
        if not (before.cause == ALIVE).any():
            return
        memory = playback.memory().to(_CPU, copy=True)
        actions, after = playback.record(time, time + 1)
        yield _Step(
            before.to(_CPU), memory, actions[0].cpu(), after.to(_CPU), playback.memory().cpu()
        )
        playback = playback._replace(start=after)


def _skipped(playback: Playback, time: int, check: Check = _no_limit) -> State:
    """Play on to that time, or to the last death."""
    state = playback.start
    while state.time < time and (state.cause == ALIVE).any():
        check()
        _, state = playback.record(state.time, min(time, state.time + TRACE_STEPS))
    return state


def _under_way(playback: Playback, max_steps: int) -> Playback:
    """A few steps on, if anyone lives so long. At first, a game's loops may have little to do."""
    later = _skipped(playback, min(max_steps // 2, _UNDER_WAY))
    return playback._replace(start=later) if (later.cause == ALIVE).any() else playback


class _Counting(TorchFunctionMode):
    calls = numbers = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        for tensor in tensors_in(result):
            self.calls, self.numbers = self.calls + 1, self.numbers + tensor.numel()
        return result
