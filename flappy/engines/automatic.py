"""`engine=auto`: the fused engine, for as long as it can play the game."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from flappy.engines.engine import TRACE_STEPS, Engine, Segment
from flappy.errors import BadInput, BrokenContract, Unsupported, notify
from flappy.games import Courses, Outcome
from flappy.networks import Policy

T = TypeVar("T")


class AutomaticEngine(Engine):
    def __init__(self, fused: Engine, tensor: Engine, quiet: bool) -> None:
        """Unless it is `quiet`, it says why when it changes to the tensor engine."""
        self._engine, self._tensor, self._quiet = fused, tensor, quiet
        self.game, self.device, self.name = fused.game, fused.device, fused.name
        self._fused = fused

    @property
    def revision(self) -> int:  # type: ignore[override]
        return self._fused.revision + (self._engine is self._tensor)

    def refresh(self) -> None:
        self._engine.refresh()

    def judge(self, policy: Policy, courses: Courses, max_steps: int, effort: float = 1) -> None:
        self._attempt(lambda engine: engine.judge(policy, courses, max_steps, effort))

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
        """If the kernel gives up on the way, the tensor engine goes on from that step."""
        traces: dict[str, Iterator[Segment]] = {}

        def next_segment(engine: Engine) -> Segment | None:
            if engine.name not in traces:
                traces[engine.name] = engine.trace(policy, courses, max_steps, every, first)
            return next(traces[engine.name], None)

        while segment := self._attempt(next_segment):
            first = segment.end.time
            yield segment

    def _attempt(self, work: Callable[[Engine], T]) -> T:
        try:
            return work(self._engine)
        except BadInput as error:
            if self._engine is self._tensor or isinstance(error, BrokenContract):
                raise
            reason = error
        try:
            result = work(self._tensor)
        except BrokenContract:
            raise
        except BadInput as error:  # the game's own mistake, whose step only a kernel knows
            raise (error if isinstance(reason, Unsupported) else reason) from None
        self._engine, self.name = self._tensor, self._tensor.name
        if not self._quiet:
            notify(f"{self.game.name} plays on the slower tensor engine, because {reason}")
        return result
