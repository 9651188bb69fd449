"""`engine=auto`: the fused engine, for as long as it can play the game."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from torch import Tensor

from flappy.checks.errors import BadInput, Unsupported, notify
from flappy.engines.base import TRACE_STEPS, Engine, Segment
from flappy.games import Courses, Outcome
from flappy.models import Policy, Population

T = TypeVar("T")


class AutomaticEngine:
    def __init__(self, fused: Engine, tensor: Engine, quiet: bool) -> None:
        """Unless it is `quiet`, it says why when it changes to the tensor engine."""
        self._engine, self._tensor, self._quiet = fused, tensor, quiet
        self.game, self.device, self.name = fused.game, fused.device, fused.name

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        return self._attempt(lambda engine: engine.play(policy, courses, max_steps))

    def trace(
        self,
        policy: Policy,
        courses: Courses,
        max_steps: int,
        every: int = TRACE_STEPS,
        first: int = 0,
    ) -> Iterator[Segment]:
        return self._attempt(lambda engine: engine.trace(policy, courses, max_steps, every, first))

    def count_positive(self, population: Population, rows: Tensor) -> Tensor:
        return self._engine.count_positive(population, rows)

    def _attempt(self, work: Callable[[Engine], T]) -> T:
        try:
            return work(self._engine)
        except BadInput as error:
            if self._engine is self._tensor:
                raise
            reason = error
        try:
            result = work(self._tensor)
        except BadInput as error:  # the game's own mistake, whose step only a kernel knows
            raise (error if isinstance(reason, Unsupported) else reason) from None
        self._engine, self.name = self._tensor, self._tensor.name
        if not self._quiet:
            notify(f"{self.game.name} plays on the slower tensor engine, because {reason}")
        return result
