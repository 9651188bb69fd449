"""A game's compiled steps: traced when first needed, compared with the game, and kept current."""

import functools
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch

from flappy.checks.errors import Unsupported
from flappy.checks.lines import defined_at
from flappy.compiler import comparison
from flappy.compiler.episodes import Episodes
from flappy.compiler.step import Step
from flappy.compiler.step_tracer import trace_step
from flappy.compiler.surroundings import Surroundings, noting_files
from flappy.compiler.tracing.refusals import refusal
from flappy.games import Courses, Game, Outcome
from flappy.games.base import MAX_STEPS
from flappy.games.originals import is_original
from flappy.models import Pilot, Policy, Population
from flappy.models.settings import ACTIVATIONS
from flappy.system.torch_state import standard_torch

R = TypeVar("R", bound=Episodes)

FIRST_COMPARED, _MOST_COMPARED = 2000, 100_000  # steps of one game
_WORK_COMPARED = 10**8  # multiply-adds in one compared game, so that Ctrl-C is heard
_SHORT = 2**20  # steps; within so many, arithmetic on the time mostly fits in 32 bits
_MOST_KEPT = 64


@dataclass
class _Compared:
    step: Step
    longest: int  # the steps of the longest game that was compared


_ORIGINALS: dict[Hashable, _Compared] = {}  # nothing changes our own games, so their engines share


class CompiledGame(Generic[R]):
    def __init__(self, game: Game, rollout: type[R], device: torch.device) -> None:
        self._game, self._rollout, self._device = game, rollout, device
        self._own: dict[Hashable, _Compared] = {}
        self._surroundings: Surroundings | None = None

    def starter(self, policy: Policy, max_steps: int) -> Callable[[Policy, Courses], R]:
        """Make a function that starts episodes for policies like this one.

        Raises Unsupported, with the line that is in the way, if the game doesn't compile.
        """
        if isinstance(policy, Pilot):
            raise Unsupported("pilots run only in their game's own kernel, on the CPU")
        key, original = self._key(policy, max_steps), is_original(self._game)
        if self._surroundings and Surroundings(self._game).difference(self._surroundings):
            self._own.clear()
        kept = _ORIGINALS if original else self._own
        if key not in kept:
            if len(kept) >= _MOST_KEPT:
                kept.clear()
            with standard_torch(threads=1), _own_failures_refused():
                step = self._traced(policy, max_steps, original)
                steps = min(FIRST_COMPARED, max(8, _WORK_COMPARED // (4 * step.cost)))
                longest = comparison.compare_random_players(
                    self._start(step), policy, self._game, steps
                )
            kept[key] = _Compared(step, longest)
            self._surroundings = None if original else Surroundings(self._game)
        return self._start(kept[key].step)

    def compare_longest(
        self, policy: Policy, courses: Courses, max_steps: int, outcome: Outcome
    ) -> None:
        """Compare a game that went much further than any so far, as it may have met new rules."""
        if not (compared := self._own and self._own.get(self._key(policy, max_steps))):
            return
        longest, episode = map(int, outcome.steps.flatten().max(0))
        longest = min(longest, _MOST_COMPARED, _WORK_COMPARED // compared.step.cost)
        if longest >= 4 * compared.longest:
            p, e = divmod(episode, len(courses))
            player, compared.longest = policy[p : p + 1], longest
            with standard_torch(threads=1):
                episodes = self._start(compared.step)(player, courses[e : e + 1])
                comparison.compare(episodes, player, [longest])

    def _start(self, step: Step) -> Callable[[Policy, Courses], R]:
        return functools.partial(self._rollout, self._game, step, self._device)

    def _key(self, policy: Policy, max_steps: int) -> Hashable:
        network = policy.network if isinstance(policy, Population) else None
        activation = network and ACTIVATIONS.get(getattr(network.model, "activation", ""))
        module = getattr(getattr(network and network.model, "code", None), "code", None)  # a user's
        game = (type(self._game), repr(self._game), self._rollout, self._device)
        return game, network, activation, module, self._horizon(max_steps)

    def _horizon(self, max_steps: int) -> int:
        return _SHORT if max(max_steps, self._game.default_max_steps) <= _SHORT else MAX_STEPS

    def _traced(self, policy: Policy, max_steps: int, original: bool) -> Step:
        """The first trace may fill caches. The next must leave everything as it finds it."""
        game, changed = self._game, ""
        for _ in range(2):
            before = Surroundings(game)
            with noting_files() as readers:
                step = trace_step(
                    game, policy, self._horizon(max_steps), self._rollout.uses_look_ups
                )
            changed = "" if original else Surroundings(game).difference(before)
            if original or not (changed or readers):
                return step
        if readers:
            raise refusal(
                "opens a file at every step", "read it beforehand, into a global", readers[0]
            )
        line = before.line_that_uses(changed) or defined_at(game.step)
        instead = "keep it in the state, and draw random numbers with `courses.draw`"
        raise refusal(f"changes `{changed}`, which is outside the state", instead, line)


@contextmanager
def _own_failures_refused() -> Iterator[None]:
    """A fault in the compiler must not keep a game from training."""
    try:
        yield
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        said = str(error).partition("\n")[0]
        raise Unsupported(f"compiling it failed ({type(error).__name__}: {said})") from error
