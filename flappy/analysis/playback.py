"""One game, moment by moment, from the actions that an engine really took."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flappy.engines.base import Stretch
from flappy.games.base import Game, State


class Moment(NamedTuple):
    state: State
    action: int | None  # None in the game's final state


def moments(game: Game, trace: Iterable[Stretch], last: int | None = None) -> Iterator[Moment]:
    """Every step of a one-episode trace, or its `last` steps, and then the final state."""
    first = 0
    if last is not None:
        kept: deque[Stretch] = deque()
        for stretch in trace:
            kept.append(stretch)
            first = stretch.start.time + len(stretch.actions) - last
            while len(kept) > 1 and kept[1].start.time <= first:
                kept.popleft()
        trace = kept
    for stretch in trace:
        state = stretch.start
        for action in stretch.actions:
            if state.time >= first:
                yield Moment(state, int(action))
            state = game.step(state, action)
    yield Moment(state, None)
