"""One course, moment by moment, with the actions that an engine really took."""

import functools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from flappy.engines import make_engine
from flappy.engines.engine import TRACE_STEPS, Engine, Segment
from flappy.games import Courses, Game, State
from flappy.games.sides import own
from flappy.networks import Policy
from flappy.system import deadline

MOST_IN_A_FLOCK = 1000


def cpu_engine(engine: Engine, policy: Policy) -> Engine:
    """Give a CPU engine for showing a game, since a GPU is slow at stepping so few episodes."""
    return (
        engine
        if engine.device.type == "cpu"
        else make_engine(engine.game, policy, device="cpu", quiet=True)
    )


class Moment(NamedTuple):
    state: State
    action: int | list[float] | None  # the first individual's; None in the final state


@dataclass
class Replay:
    engine: Engine
    policy: Policy
    course: Courses  # just one
    max_steps: int
    title: str = ""
    last: int | None = None  # show only this many final steps

    @property
    def game(self) -> Game:
        return self.engine.game

    def trace(self, every: int = TRACE_STEPS, first: int = 0) -> Iterator[Segment]:
        for segment in self.engine.trace(self.policy, self.course, self.max_steps, every, first):
            deadline.check()
            yield segment

    def moments(self, every: int = 1) -> Iterator[Moment]:
        """Yield one in every so many steps, and then the final state."""
        if self.last:
            yield from self._last_moments[::every]
        else:
            for segment in self.trace(every):
                yield self._first_moment(segment)
            self.end = segment.end  # no need to play it again
        yield Moment(self.end, None)

    def ending(self, steps: int) -> Iterator[Moment]:
        """Yield so many of the last moments, and then the final state."""
        yield from map(
            self._first_moment, self.trace(1, first=self.end.time - steps) if steps else ()
        )
        yield Moment(self.end, None)

    @functools.cached_property
    def end(self) -> State:
        return deque(self.trace(), maxlen=1)[0].end

    @functools.cached_property
    def _last_moments(self) -> list[Moment]:
        return list(self.ending(self.last or 0))[:-1]

    def _first_moment(self, segment: Segment) -> Moment:
        action: Any = own(self.game, segment.start, segment.actions[0])[0, 0].tolist()
        return Moment(segment.start, action)


def read_each(read: Callable[[State], Tensor], states: list[State]) -> Tensor:
    """What `read` gives for each of one game's N states, as [N, P, E, ...].

    Episodes are independent, so all the states can pass for one, with N times the players. That is
    far quicker. It steps aside if `read` uses a value that differs and is no tensor, as the time.
    """
    fields: dict[str, Any] = {}
    for name, value in vars(states[0]).items():
        if isinstance(value, Tensor):
            fields[name] = torch.cat([getattr(state, name) for state in states])
        elif any(getattr(state, name) is not value for state in states):
            fields[name] = _Unreadable()
    try:
        return read(replace(states[0], **fields)).unflatten(0, (len(states), -1))
    except Exception:  # a true mistake is raised again here
        return torch.stack([read(state) for state in states])


class _Unreadable:
    """It takes no part in arithmetic, and can't be compared or tested either."""

    def __eq__(self, other: object = None) -> bool:
        raise TypeError

    __bool__ = __eq__
