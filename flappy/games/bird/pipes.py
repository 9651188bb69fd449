"""Where the pipes are. That depends on the time alone, so all episodes share it.

Pipes are numbered from 0. The *next* pipe is the first that has not scored, so its number is the
score.
"""

from typing import Any, NamedTuple

from flappy.games.bird.settings import Units


class Pipes(NamedTuple):
    score: int
    x: int  # the next pipe's left edge


def score_after(u: Units, steps: Any) -> Any:
    """The pipes that have scored after this many steps, which is an int or an int64 tensor."""
    past = steps * u.pipe_speed + (u.score_x - u.first_pipe_x + u.spacing)
    return past * (past > 0) // u.spacing


def pipes_at(u: Units, time: int) -> Pipes:
    score = score_after(u, time)
    return Pipes(score, score * u.spacing - time * u.pipe_speed + u.first_pipe_x)


def move(u: Units, pipes: Pipes) -> Pipes:
    """Move the pipes one step. It equals `pipes_at`, without that one's slow division."""
    scores = pipes.x <= u.score_x + u.pipe_speed
    return Pipes(pipes.score + scores, pipes.x + scores * u.spacing - u.pipe_speed)


def uncleared(u: Units, pipes: Pipes) -> int:
    """The first pipe that the bird has yet to leave: 0 for the next one, -1 for the one before."""
    scores_early = u.score_x >= u.danger_min
    return -((pipes.score > 0) & (pipes.x >= u.danger_min + u.spacing)) if scores_early else 0


def in_a_pipe(u: Units, pipes: Pipes) -> bool:
    """Whether the bird has come to the pipe that is `uncleared`."""
    return pipes.x + uncleared(u, pipes) * u.spacing <= u.danger_max
