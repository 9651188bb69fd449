"""The gym engine: the worker engine, with further checks of an environment, and its pictures."""

import sys
import uuid
import warnings
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from typing import Any

import gymnasium
import numpy as np
from torch import Tensor

from flappy.engines.workers import WorkerEngine, job_for
from flappy.errors import BadInput, Unsupported, notify
from flappy.games import Courses
from flappy.gymnasium import episodes, recipes, trials
from flappy.networks import Policy
from flappy.parsing.checked import parse
from flappy.system.draws import seeding_globals
from flappy.workers import playing, pool
from flappy.workers.playing import RUNNING, Job, Moment

_MOST_JUDGED = 32  # episodes
_LONGEST_JUDGED = 10_000  # steps of one episode
_JUDGED_STEPS = 2000  # in all; after so many, no further episode is checked


class GymEngine(WorkerEngine):
    name = "gym"
    episode: episodes.Recipe

    def __init__(self, game: Any, workers: int, quiet: bool) -> None:
        super().__init__(game, workers, quiet)
        facts, remembers = self.run([(trials.describe,), (trials.keeps_state,)])
        if parse(type(game.spaces), facts["spaces"], "game.spaces") != game.spaces:
            raise BadInput(f"{game.name} has other spaces now than when its network was made")
        if texts := ", ".join(facts["texts"]):
            self.note(f"{game.name}'s observation has text, which is left out: {texts}")
        self._may_cut_short = not facts["step_limit"] and not quiet
        if remembers:
            self.start_afresh()

    def ends(self, job: Job, players: np.ndarray, seeds: list[int]) -> list[Moment]:
        ends = super().ends(job, players, seeds)
        cut_off = any(end.cause == RUNNING for end in ends)
        if self._may_cut_short and cut_off and job.max_steps == self.game.default_max_steps:
            self._may_cut_short = False
            notify(
                f"an episode of {self.game.name} did not end by itself, and was cut off after "
                f"{job.max_steps:,} steps; max_steps sets that limit"
            )
        return ends

    def judge(self, policy: Policy, courses: Courses, max_steps: int, effort: float = 1) -> None:
        """Repeat some episodes in this process, whose modules the user may have changed."""
        spec, _ = recipes.bare_spec(self.game.id, self.game.kwargs)
        module, *_ = str(spec.entry_point).partition(":")
        if isinstance(spec.entry_point, str) and module not in sys.modules:
            return
        (job, (player, *_)), steps = job_for(policy, min(max_steps, _LONGEST_JUDGED)), 0
        for seed in courses[:_MOST_JUDGED].reset_seeds():
            theirs = pool.call(self.episode, playing.trace, job, player, seed, range(0))
            if not self._same_here(spec, seed, theirs, job.max_steps):
                if not self.confirmed(job, [(player, seed, theirs.moments[0])]):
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
            with (
                redirect_stdout(sys.stderr),
                quiet,
                seeding_globals(0),
                closing(gymnasium.make(spec)) as env,
            ):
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
