"""A game's compiled steps: traced when first needed, and again whenever its rules have changed."""

import functools
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor

from flappy.compiler.episodes import Episodes
from flappy.compiler.step import Step
from flappy.compiler.step_tracer import trace_step
from flappy.compiler.tracing.refusals import refusal
from flappy.errors import Unsupported
from flappy.games import Courses, Game, State
from flappy.games.authorship import has_our_rules
from flappy.games.contract import draws_at
from flappy.games.game import MAX_STEPS
from flappy.networks import Pilot, Policy, Population
from flappy.plugins.divergence import line_that_draws
from flappy.system.torch_state import standard_torch

Start = Callable[[Policy, State], Episodes]  # from the first state

_SHORT = 2**20  # steps; within so many, arithmetic on the time mostly fits in 32 bits
_MOST_KEPT = 64


class _Traced(NamedTuple):
    step: Step  # its logs keep the game and the model alive, so that no other gets their ids
    form: list[Any]


_KEPT: dict[Hashable, _Traced] = {}  # shared by all engines


class CompiledGame:
    """`try_out` gets each new kernel before it is used, and may raise Unsupported."""

    def __init__(
        self,
        game: Game,
        rollout: type[Episodes],
        device: torch.device,
        try_out: Callable[[Start, Policy], None],
    ) -> None:
        self._game, self._rollout, self._device, self._try_out = game, rollout, device, try_out
        self._steps: dict[Hashable, Step] = {}  # as they were last played
        self._current: set[Hashable] = set()
        self._name = _name_of(game)
        self.revision = 0  # how often the rules have changed

    def refresh(self) -> None:
        """Look for changed rules before the next play."""
        self._current.clear()
        self._name = _name_of(self._game)

    def starter(self, policy: Policy, max_steps: int) -> Start:
        """Make a function that starts episodes for policies like this one.

        Raises Unsupported, with the line that is in the way, if the game doesn't compile.
        """
        if (key := self._key(policy, max_steps)) not in self._current:
            step = self._present_step(key, policy, max_steps)
            self.revision += not self._steps.get(key, step).plays_as(step)
            self._steps[key] = step
            self._current.add(key)
        return self._start(self._steps[key])

    def _present_step(self, key: Hashable, policy: Policy, max_steps: int) -> Step:
        kept, form = _KEPT.get(key), _form(self._game)
        if kept and kept.form == form and kept.step.still_holds():
            return kept.step
        if len(_KEPT) >= _MOST_KEPT:
            _KEPT.clear()
        with standard_torch(threads=1), _own_failures_refused():
            step = self._traced(policy, max_steps)
            if not kept or kept.step.digest != step.digest:  # else only its tables are new
                self._try_out(self._start(step), policy)
        _KEPT[key] = _Traced(step, form)
        return step

    def _start(self, step: Step) -> Start:
        return functools.partial(self._rollout, self._game, step, self._device)

    def _key(self, policy: Policy, max_steps: int) -> Hashable:
        network = policy.network if isinstance(policy, Population) else None
        pilot = policy if isinstance(policy, Pilot) else None
        return self._name, network, pilot, self._rollout, self._device, self._horizon(max_steps)

    def _horizon(self, max_steps: int) -> int:
        return _SHORT if max(max_steps, self._game.default_max_steps) <= _SHORT else MAX_STEPS

    def _traced(self, policy: Policy, max_steps: int) -> Step:
        """The first trace may fill caches. The next must do what any later run of the code does."""
        steps: list[Step] = []

        def trace() -> None:
            steps.append(trace_step(self._game, policy, self._horizon(max_steps), look_ups=True))

        for _ in range(2):
            if line := line_that_draws(trace):
                raise draws_at(line)
            if not (line := steps[-1].first_change()):
                return steps[-1]
        instead = "keep what changes in the state, and draw random numbers with `courses.draw`"
        raise refusal("does something else each time that it runs", instead, line)


def _name_of(game: Game) -> Hashable:
    """Our own games share their steps with any that have equal settings."""
    return (type(game), repr(game)) if has_our_rules(game) else id(game)


def _form(game: Game) -> list[Any]:
    """What a trace takes from the game besides its calls to torch."""
    first = vars(game.reset(Courses.test(1), 1))
    fields = [
        (name, value.dtype, value.shape) if isinstance(value, Tensor) else (name, repr(value))
        for name, value in first.items()
        if name != "courses"
    ]
    return [*fields, len(game.actions), len(game.causes)]


@contextmanager
def _own_failures_refused() -> Iterator[None]:
    """A fault in the compiler must not keep a game from training."""
    try:
        yield
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        said = str(error).partition("\n")[0]
        raise Unsupported(f"compiling it failed ({type(error).__name__}: {said})") from error
