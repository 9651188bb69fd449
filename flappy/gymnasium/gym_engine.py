"""The gym engine: real Gymnasium environments, in a worker process on each core.

Each episode is played alone, from its own reset seed, so no other can change its result.
"""

import functools
import itertools
import math
import sys
import uuid
import warnings
from collections.abc import Iterator
from contextlib import closing, redirect_stdout
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

from flappy.engines.engine import TRACE_STEPS, Segment
from flappy.engines.worker_networks import for_a_worker
from flappy.errors import BadInput, Unsupported, notify
from flappy.games import ALIVE, Courses, Outcome
from flappy.games.actions import blank_record
from flappy.gymnasium import episodes, recipes
from flappy.gymnasium.environment import Environment, Episodes, Spaces
from flappy.networks import Actions, Policy, Population, expressed
from flappy.parsing.checked import parse
from flappy.workers import pool

_SHARES = 2  # a worker takes at most one in so many of its part of the episodes that are left
_MOST_GENES = 2**22  # in one message
_SAMPLE_EVERY, _MOST_AGAIN = 25, 32  # episodes
_LONGEST_JUDGED, _JUDGED_STEPS = 10_000, 2000  # steps of one episode; and after which no more begin


class GymEngine:
    name = "gym"
    device = torch.device("cpu")

    def __init__(self, game: Environment, threads: int, quiet: bool) -> None:
        self.game, self._workers, self._recipe = game, threads, game.recipe()
        self._quiet, self._fresh, self.revision, self._best = quiet, False, 0, -math.inf
        facts, remembers = pool.run(self._recipe, [("describe",), ("remembers",)], threads)
        if parse(Spaces, facts["spaces"], "game.spaces") != game.spaces:
            raise BadInput(f"{game.name} has other spaces now than when its network was made")
        self._may_cut_short = not facts["step_limit"] and not quiet
        if remembers:
            self._use_new_environments()

    def _use_new_environments(self) -> None:
        self._fresh, self.revision = True, self.revision + 1
        if not self._quiet:
            notify(
                f"{self.game.name} remembers its earlier episodes, so each episode gets a new one. "
                "If it has a wrapper that learns, such as NormalizeObservation, leave that off"
            )

    def refresh(self) -> None:
        recipe, outdated = self.game.recipe(), pool.replace_outdated_workers()
        if outdated or recipe != self._recipe:
            self._recipe, self.revision, self._best = recipe, self.revision + 1, -math.inf

    def judge(self, policy: Policy, courses: Courses, max_steps: int, effort: float = 1) -> None:
        """Repeat some episodes in this process, whose modules the user may have changed."""
        spec, _ = recipes.bare_spec(self.game.id, self.game.kwargs)
        module, *_ = str(spec.entry_point).partition(":")
        if isinstance(spec.entry_point, str) and module not in sys.modules:
            return
        (job, (player, *_)), steps = self._job(policy, min(max_steps, _LONGEST_JUDGED)), 0
        for seed in courses[:_MOST_AGAIN].reset_seeds():
            (theirs,) = pool.run(self._recipe, [("trace", job, player, seed, range(0))])
            if not _same_here(spec, self._recipe, seed, theirs, job.max_steps):
                if not self._confirmed(job, [(player, seed, theirs.moments[0])]):
                    return
                raise BadInput(
                    f"{self.game.name} plays otherwise here than in a worker, which imports each "
                    "module afresh and so misses a change to one; keep what you change in your "
                    "script or notebook, with the environment's class"
                )
            if (steps := steps + len(theirs.actions)) > effort * _JUDGED_STEPS:
                return

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        job, players = self._job(policy, max_steps)
        seeds = courses.reset_seeds()

        def calls() -> Iterator[tuple]:
            """Ever smaller shares, so that there are few messages and the workers end together."""
            first, count = 0, len(policy) * len(seeds)
            most = max(1, _MOST_GENES // max(1, players[0].size)) * len(seeds)
            while first < count:
                size = min(math.ceil((count - first) / (_SHARES * self._workers)), most)
                top, bottom = first // len(seeds), (first + size - 1) // len(seeds)
                places = (divmod(number, len(seeds)) for number in range(first, first + size))
                listed = [(row - top, seeds[column]) for row, column in places]
                yield "play", job, players[top : bottom + 1], listed
                first += size

        ends = list(itertools.chain(*pool.run(self._recipe, calls(), self._workers)))
        places = {n: divmod(n, len(seeds)) for n in self._to_play_again(ends, len(policy))}
        again = [(players[row], seeds[column], ends[n]) for n, (row, column) in places.items()]
        if not self._confirmed(job, again):
            return self.play(policy, courses, max_steps)
        facts = _facts(ends, len(policy))
        at_the_limit = max_steps == self.game.default_max_steps and (facts["cause"] == ALIVE).any()
        if self._may_cut_short and at_the_limit:
            self._may_cut_short = False
            notify(
                f"an episode of {self.game.name} did not end by itself, and was cut off after "
                f"{max_steps:,} steps; max_steps sets that limit"
            )
        return Outcome(facts["score"], facts["steps"], facts["cause"], {"bonus": facts["bonus"]})

    def _to_play_again(self, ends: list[episodes.Moment], individuals: int) -> set[int]:
        """The numbers of some episodes: a new best, and a sample of a validation or a test.

        Only good play may bring out what `reset` forgets, or a draw from a global generator.
        """
        best = max(range(len(ends)), key=lambda number: ends[number].score)
        record = {best} if ends[best].score > self._best else set()
        self._best = max(self._best, ends[best].score)
        sample = range(len(ends) - 1, 0, -max(_SAMPLE_EVERY, len(ends) // _MOST_AGAIN))
        return record | set(sample if individuals == 1 else ())

    def _confirmed(self, job: episodes.Job, played: list[tuple]) -> bool:
        """Whether each (player, seed, end) repeats in a new environment. If not, all get one."""
        calls = [("confirm", job, *episode) for episode in played]
        same = all(pool.run(self._recipe, calls, self._workers))
        if not same:
            self._best = -math.inf
            self._use_new_environments()
        return same

    def trace(
        self,
        policy: Policy,
        courses: Courses,
        max_steps: int,
        every: int = TRACE_STEPS,
        first: int = 0,
    ) -> Iterator[Segment]:
        """The workers play to the end at once, and the segments are cut from what they noted."""
        job, players = self._job(policy, max_steps)
        kept = range(max(0, first), max_steps, every)
        pairs = list(itertools.product(players, courses.reset_seeds()))
        traces = pool.run(self._recipe, (("trace", job, *p, kept) for p in pairs), self._workers)
        shape, steps = (len(policy), len(courses)), max(len(one.actions) for one in traces)
        actions = blank_record(self.game, steps, len(traces))
        for episode, one in enumerate(traces):
            actions[: len(one.actions), episode] = torch.from_numpy(one.actions)
        camera = functools.partial(self._picture, uuid.uuid4().int, [s for _, s in pairs], actions)
        blank = replace(self.game.reset(courses, len(policy)), camera=camera)

        def state(index: int, time: int) -> Episodes:
            places = [min(index, len(one.moments) - 1) for one in traces]
            facts = _facts([t.moments[i] for t, i in zip(traces, places, strict=True)], len(policy))
            seen = np.stack([t.observations[i] for t, i in zip(traces, places, strict=True)])
            facts["observation"] = torch.from_numpy(seen).view_as(blank.observation)
            return replace(blank, time=time, episode=torch.arange(len(traces)).view(shape), **facts)

        states = itertools.starmap(state, enumerate([*range(kept.start, steps, every), steps]))
        for start, end in itertools.pairwise(states):
            yield Segment(start, actions[start.time : end.time].unflatten(1, shape), end)

    def _job(self, policy: Policy, max_steps: int) -> tuple[episodes.Job, np.ndarray]:
        if isinstance(policy, Actions):
            return episodes.Job(None, max_steps, self._fresh), policy.actions.numpy()
        assert isinstance(policy, Population)
        policy = expressed(policy)
        job = episodes.Job(for_a_worker(policy.network), max_steps, self._fresh)
        return job, policy.genomes.detach().numpy()

    def _picture(
        self, film: int, seeds: list[int], actions: Tensor, episode: int, steps: int
    ) -> np.ndarray:
        call = ("render", (film, episode), seeds[episode], actions[:steps, episode].numpy())
        try:
            return pool.run(self._recipe, [call])[0]
        except BadInput as error:
            raise Unsupported(f"it can't be drawn: {error}") from None


def _same_here(
    spec: Any, recipe: recipes.Recipe, seed: int, theirs: episodes.Trace, max_steps: int
) -> bool:
    """Whether a worker's episode ends alike in this process."""
    quiet = warnings.catch_warnings(action="ignore")
    try:
        with redirect_stdout(sys.stderr), quiet, closing(gymnasium.make(spec)) as env:
            end, seen = episodes.repeat_in(env, recipe, seed, theirs.actions, max_steps)
    except Exception:  # it may need what a worker has, such as a stand-in for a display
        return True
    ours, workers = np.append(seen, end[:2]), np.append(theirs.observations, theirs.moments[0][:2])
    return np.allclose(ours, workers, 1e-4, 1e-9, equal_nan=True)


def _facts(moments: list[episodes.Moment], individuals: int) -> dict[str, Any]:
    """Each of the moments' fields as a tensor [P, E]."""
    score, steps, cause, bonus = torch.tensor(moments, dtype=torch.float64).T.unflatten(
        1, (individuals, -1)
    )
    return {"score": score, "steps": steps.int(), "cause": cause.int(), "bonus": bonus}
