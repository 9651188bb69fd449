"""What an engine does: play a policy to the end."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from flappy.games import ALIVE, Courses, Game, Outcome
from flappy.games.authorship import has_our_rules
from flappy.networks import Policy, Population, expressed
from flappy.plugins.lines import is_the_users

TRACE_STEPS = 1024
_CPU = torch.device("cpu")


class Segment(NamedTuple):
    """Some steps of play, on the CPU."""

    start: Any  # the game's State
    actions: Tensor  # [T, P, E, *action_shape]; those after an episode's death mean nothing
    end: Any


class Playback(NamedTuple):
    """Episodes that are played a few steps at a time."""

    start: Any  # the game's State
    # `record(start, stop)` plays some of those steps, and gives their actions and the new state.
    record: Callable[[int, int], tuple[Tensor, Any]]
    memory: Callable[[], Tensor]  # the networks', [P, E, M]
    integers: Collection[int] = ()  # in a kernel's rules; a rare rule may act at such a step


class Engine:
    name: str
    game: Game
    device = _CPU
    revision = 0  # it grows when the engine begins to play differently, which voids older scores

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        """Play every individual on every course, until it dies or has taken `max_steps` steps."""
        raise NotImplementedError

    def refresh(self) -> None:
        """From now on, play by the rules as they are now. Call it after a user's code has run."""

    def judge(self, policy: Policy, courses: Courses, max_steps: int, effort: float = 1) -> None:
        """Hold these episodes to the code as it is written, before their figures are reported.

        An engine that fails goes on in a slower way that is right, or raises BadInput.
        """

    def begin(self, policy: Policy, courses: Courses, max_steps: int) -> Playback:
        """Start the same games as `play` does, to be played a few steps at a time."""
        raise NotImplementedError

    def trace(
        self,
        policy: Policy,
        courses: Courses,
        max_steps: int,
        every: int = TRACE_STEPS,
        first: int = 0,
    ) -> Iterator[Segment]:
        """Play the same games, and from step `first` yield at most `every` steps at a time."""
        playback = self.begin(policy, courses, max_steps)
        state = playback.start.to(_CPU)
        while state.time < max_steps and (state.cause == ALIVE).any():
            start, skipping = state, state.time < first
            stop = min(start.time + TRACE_STEPS, first) if skipping else start.time + every
            actions, state = playback.record(start.time, min(stop, max_steps))
            state = state.to(_CPU)
            if not skipping:
                yield Segment(start, actions[: state.time - start.time].cpu(), state)


def plays_users_code(game: Game, policy: Policy) -> bool:
    """Whether any of the game or the model is a user's own, or ours that they have changed."""
    methods = (game.reset, game.observe, game.legal, game.act, game.step, game.outcome)
    theirs = any(is_the_users(getattr(part, "__module__", "")) for part in (type(game), *methods))
    own_model = isinstance(policy, Population) and expressed(policy[:1]).network.is_users_code
    return theirs or own_model or not has_our_rules(game)


def working_bytes(game: Game) -> int:
    """About how much memory a step needs for one episode: a few copies of its state."""
    return 8 * sum(values.nbytes for values in game.reset(Courses.test(1), 1).tensors().values())


def chunks(
    individuals: int, courses: int, most: int, row_cost: float = 0
) -> list[tuple[slice, slice]]:
    """Split a job into ranges of individuals and of courses, of about `most` episodes each."""
    columns = _split(courses, most)
    rows = _split(individuals, int(most / (columns[0].stop + row_cost)))
    return list(itertools.product(rows, columns))


def in_chunks(
    play: Callable[[Policy, Courses], Outcome], policy: Policy, courses: Courses, most: int
) -> Outcome:
    """Play `most` episodes at a time, so that a large population needs little memory."""
    result = None
    for rows, columns in chunks(len(policy), len(courses), most):
        whole = columns == slice(0, len(courses))  # the very same, whose start may be known
        outcome = play(policy[rows], courses if whole else courses[columns])
        if outcome.score.shape == (len(policy), len(courses)):
            return outcome
        result = result or outcome.map(lambda values: values.new_empty(len(policy), len(courses)))
        for stored, values in zip(result.tensors(), outcome.tensors(), strict=True):
            stored[rows, columns] = values
    assert result
    return result


def _split(total: int, most: int) -> list[slice]:
    """Nearly equal parts, a power of two of them so that they share out evenly among cores."""
    parts = min(total, 2 ** math.ceil(math.log2(max(1, total / max(1, most)))))
    return [slice(total * i // parts, total * (i + 1) // parts) for i in range(parts)]
