"""The worker engine: episodes of plain Python, in a process on each core.

Each episode is played alone, from its own seed, so no other can change its result.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np
import torch
from torch import Tensor

from flappy.engines.engine import TRACE_STEPS, Engine, Segment
from flappy.games import Courses, Game, Outcome, State
from flappy.games.actions import blank_record
from flappy.networks import Actions, Network, Players, Policy, Population, expressed
from flappy.networks.network import Forward
from flappy.workers import playing, pool
from flappy.workers.playing import Job, Moment

_SHARES = 2  # a batch is the episodes that are left, divided by this and by the workers
_MOST_GENES = 2**22  # in one message
_TRIED_SIZES = (1.0, 0.1, 30.0, 1.0)  # of the observations on which a NumPy form is tried
_ROUNDING = 1e-4  # as a share of the largest logit, or of 1


@dataclass(frozen=True)
class Moments(State):
    """What the workers have said of their episodes."""

    observation: Tensor
    score: Tensor  # float64
    counters: Tensor  # [P, E, counters]
    episode: Tensor  # for the camera
    camera: Callable[[int, int], np.ndarray] | None = None  # from an episode and its steps


class WorkerEngine(Engine):
    name = "workers"
    game: Any  # a PythonGame

    def __init__(self, game: Game, workers: int, quiet: bool) -> None:
        self.game, self.workers, self.quiet = game, workers, quiet
        self.episode = self.game.episode()

    def refresh(self) -> None:
        episode, outdated = self.game.episode(), pool.replace_outdated_workers()
        if outdated or episode != self.episode:
            self.episode, self.revision = episode, self.revision + 1

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        job, players = job_for(policy, max_steps)
        ends = self.ends(job, players, courses.reset_seeds())
        blank = self.game.reset(courses[:1], 1)
        return self.game.outcome(replace(blank, **_facts(ends, len(policy))))

    def ends(self, job: Job, players: np.ndarray, seeds: list[int]) -> list[Moment]:
        """How each player ends on each seed, one player after another."""

        def calls() -> Iterator[tuple]:
            """Ever smaller shares, so that there are few messages and the workers end together."""
            first, count = 0, len(players) * len(seeds)
            most = max(1, _MOST_GENES // max(1, players[0].size)) * len(seeds)
            while first < count:
                size = min(math.ceil((count - first) / (_SHARES * self.workers)), most)
                top, bottom = first // len(seeds), (first + size - 1) // len(seeds)
                places = (divmod(number, len(seeds)) for number in range(first, first + size))
                listed = [(row - top, seeds[column]) for row, column in places]
                yield playing.play, job, players[top : bottom + 1], listed
                first += size

        return list(itertools.chain(*pool.run(self.episode, calls(), self.workers)))

    def trace(
        self,
        policy: Policy,
        courses: Courses,
        max_steps: int,
        every: int = TRACE_STEPS,
        first: int = 0,
    ) -> Iterator[Segment]:
        """The workers play to the end at once, and the segments are cut from what they noted."""
        (job, players), kept = job_for(policy, max_steps), range(max(0, first), max_steps, every)
        pairs = list(itertools.product(players, courses.reset_seeds()))
        calls = ((playing.trace, job, player, seed, kept) for player, seed in pairs)
        traces: list[playing.Trace] = pool.run(self.episode, calls, self.workers)
        shape, steps = (len(policy), len(courses)), max(1, *(t.moments[-1].steps for t in traces))
        actions = blank_record(self.game, steps, len(traces))
        for number, one in enumerate(traces):
            if len(one.actions):
                actions[: len(one.actions), number] = torch.from_numpy(one.actions)
        camera = self.camera([seed for _, seed in pairs], actions)
        blank = replace(self.game.reset(courses, len(policy)), camera=camera)

        def state(index: int, time: int) -> Moments:
            seen, moments = torch.empty_like(blank.observation), []
            for row, one in zip(seen.view(len(traces), -1).numpy(), traces, strict=True):
                place = min(index, len(one.moments) - 1)
                row[:] = one.observations[place]
                moments.append(one.moments[place])
            numbers, facts = torch.arange(len(traces)).view(shape), _facts(moments, len(policy))
            return replace(blank, time=time, episode=numbers, observation=seen, **facts)

        states = itertools.starmap(state, enumerate([*range(kept.start, steps, every), steps]))
        for start, end in itertools.pairwise(states):
            yield Segment(start, actions[start.time : end.time].unflatten(1, shape), end)

    def camera(self, seeds: list[int], actions: Tensor) -> Callable | None:
        """For a game that draws itself: `Moments.camera`, for these episodes' actions [T, N]."""
        return None


def _facts(moments: list[Moment], individuals: int) -> dict[str, Any]:
    """Each of the moments' fields as a tensor [P, E, ...]."""
    rows = [(one.score, one.steps, one.cause, *one.counters) for one in moments]
    table = torch.tensor(rows, dtype=torch.float64).unflatten(0, (individuals, -1))
    score, steps, cause = table[..., :3].unbind(2)
    return {"score": score, "steps": steps.int(), "cause": cause.int(), "counters": table[..., 3:]}


def job_for(policy: Policy, max_steps: int) -> tuple[Job, np.ndarray]:
    """What the workers are told, and a row for each player."""
    if isinstance(policy, Actions):
        return Job(None, max_steps), policy.actions.numpy()
    assert isinstance(policy, Population)
    policy = expressed(policy)
    network = cloudpickle.dumps(for_a_worker(policy.network))
    return Job(network, max_steps), policy.genomes.detach().numpy()


def for_a_worker(network: Network) -> Callable[[np.ndarray], Forward]:
    """The network's NumPy form, for as long as that agrees with its own module.

    For one observation, NumPy takes a tenth of torch's time.
    """
    in_numpy = network.in_numpy()
    if in_numpy and _agrees(in_numpy, network):
        return in_numpy
    return functools.partial(_in_torch, network)


def _in_torch(network: Network, genome: np.ndarray) -> Forward:
    players = Players(Population(network, torch.tensor(genome)[None]), 1)
    return lambda seen: players(torch.tensor(seen).view(1, 1, *network.input_shape))[0, 0].numpy()


def _agrees(in_numpy: Callable[[np.ndarray], Forward], network: Network) -> bool:
    """Try both on a random player. It is always the same one, so that a run keeps its choice."""
    random = np.random.default_rng(0)
    spread = 2 / math.sqrt(math.sqrt(network.size))  # about 2 / sqrt(a unit's inputs)
    weights = torch.from_numpy(spread * random.standard_normal((1, network.size), np.float32))
    genome = network.with_inputs_hidden(network.with_weights(weights))[0].numpy()
    count = math.prod(network.input_shape)
    episode = [size * random.standard_normal(count, np.float32) for size in _TRIED_SIZES]
    wanted = np.array([*map(_in_torch(network, genome), episode)])
    try:
        found = np.array([*map(in_numpy(genome), episode)])
    except ValueError:  # the genome has another layout now
        return False
    return np.allclose(found, wanted, rtol=0, atol=_ROUNDING * max(1, np.abs(wanted).max()))
