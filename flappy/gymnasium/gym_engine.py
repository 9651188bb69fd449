"""The gym engine: the worker engine, with checks that an environment repeats, and its pictures."""

import math
import sys
import uuid
import warnings
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from torch import Tensor

from flappy.engines.workers import WorkerEngine, job_for
from flappy.errors import BadInput, Unsupported, notify
from flappy.games import Courses
from flappy.gymnasium import episodes, recipes
from flappy.networks import Policy
from flappy.parsing.checked import parse
from flappy.workers import playing, pool
from flappy.workers.playing import RUNNING, Job, Moment

_SAMPLE_EVERY, _MOST_REPLAYS = 25, 32  # episodes
_LONGEST_JUDGED = 10_000  # steps of one episode
_JUDGED_STEPS = 2000  # in all; after so many, no further episode is checked


class GymEngine(WorkerEngine):
    name = "gym"

    def __init__(self, game: Any, workers: int, quiet: bool) -> None:
        super().__init__(game, workers, quiet)
        self._best = -math.inf  # the highest score that has been seen to repeat
        facts, remembers = pool.run(
            self.episode, [(episodes.describe,), (episodes.keeps_state,)], workers
        )
        if parse(type(game.spaces), facts["spaces"], "game.spaces") != game.spaces:
            raise BadInput(f"{game.name} has other spaces now than when its network was made")
        self._may_cut_short = not facts["step_limit"] and not quiet
        if remembers:
            self._use_new_environments()

    def _use_new_environments(self) -> None:
        self.episode, self.revision = replace(self.episode, fresh=True), self.revision + 1
        self._best = -math.inf
        if not self.quiet:
            notify(
                f"{self.game.name} remembers its earlier episodes, so each episode gets a new one. "
                "If it has a wrapper that learns, such as NormalizeObservation, leave that off"
            )

    def refresh(self) -> None:
        revision, fresh = self.revision, self.episode.fresh
        super().refresh()
        if self.revision != revision:
            self.episode, self._best = replace(self.episode, fresh=fresh), -math.inf

    def ends(self, job: Job, players: np.ndarray, seeds: list[int]) -> list[Moment]:
        ends = super().ends(job, players, seeds)
        places = {n: divmod(n, len(seeds)) for n in self._to_play_again(ends, len(players))}
        again = [(players[row], seeds[column], ends[n]) for n, (row, column) in places.items()]
        if not self._confirmed(job, again):
            return self.ends(job, players, seeds)
        cut_off = any(end.cause == RUNNING for end in ends)
        if self._may_cut_short and cut_off and job.max_steps == self.game.default_max_steps:
            self._may_cut_short = False
            notify(
                f"an episode of {self.game.name} did not end by itself, and was cut off after "
                f"{job.max_steps:,} steps; max_steps sets that limit"
            )
        return ends

    def _to_play_again(self, ends: list[Moment], individuals: int) -> set[int]:
        """Choose episodes to replay as a check: a new best, and some of a validation or a test.

        Only good play may bring out what `reset` forgets, or a draw from a global generator.
        """
        best = max(range(len(ends)), key=lambda number: ends[number].score)
        numbers = {best} if ends[best].score > self._best else set()
        self._best = max(self._best, ends[best].score)
        if individuals == 1:
            numbers.update(range(len(ends) - 1, 0, -max(_SAMPLE_EVERY, len(ends) // _MOST_REPLAYS)))
        return numbers

    def _confirmed(self, job: Job, played: list[tuple]) -> bool:
        """Whether each (player, seed, end) repeats in a new environment. If not, all get one."""
        calls = [(episodes.confirm, job, *one) for one in played]
        if not (same := all(pool.run(self.episode, calls, self.workers))):
            self._use_new_environments()
        return same

    def judge(self, policy: Policy, courses: Courses, max_steps: int, effort: float = 1) -> None:
        """Repeat some episodes in this process, whose modules the user may have changed."""
        spec, _ = recipes.bare_spec(self.game.id, self.game.kwargs)
        module, *_ = str(spec.entry_point).partition(":")
        if isinstance(spec.entry_point, str) and module not in sys.modules:
            return
        (job, (player, *_)), steps = job_for(policy, min(max_steps, _LONGEST_JUDGED)), 0
        for seed in courses[:_MOST_REPLAYS].reset_seeds():
            theirs = pool.call(self.episode, playing.trace, job, player, seed, range(0))
            if not self._same_here(spec, seed, theirs, job.max_steps):
                if not self._confirmed(job, [(player, seed, theirs.moments[0])]):
                    return
                raise BadInput(
                    f"{self.game.name} plays differently here than in a worker, which imports each "
                    "module afresh and so misses a change to one; keep what you change in your "
                    "script or notebook, with the environment's class"
                )
            if (steps := steps + len(theirs.actions)) > effort * _JUDGED_STEPS:
                return

    def _same_here(self, spec: Any, seed: int, theirs: playing.Trace, max_steps: int) -> bool:
        """Whether a worker's episode ends alike in this process."""
        quiet = warnings.catch_warnings(action="ignore")
        try:
            with redirect_stdout(sys.stderr), quiet, closing(gymnasium.make(spec)) as env:
                end, seen = episodes.repeat_in(env, self.episode, seed, theirs.actions, max_steps)
        except Exception:  # it may need what a worker has, such as a stand-in for a display
            return True
        ours = np.append(seen, end[:2])
        workers = np.append(theirs.observations, theirs.moments[0][:2])
        return np.allclose(ours, workers, 1e-4, 1e-9, equal_nan=True)

    def camera(self, seeds: list[int], actions: Tensor) -> Callable:
        film = uuid.uuid4().int

        def picture(number: int, steps: int) -> np.ndarray:
            so_far = actions[:steps, number].numpy()
            try:
                return pool.call(
                    self.episode, episodes.render, (film, number), seeds[number], so_far
                )
            except BadInput as error:
                raise Unsupported(f"it can't be drawn: {error}") from None

        return picture
