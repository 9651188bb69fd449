"""The worker engine: episodes of plain Python, in a process on each core.

Each episode is played alone, from its own seed, so no other can change its result.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.engines.engine import TRACE_STEPS, Engine, Segment
from flappy.errors import OwnCodeFailed, notify
from flappy.games import Courses, Game, Outcome, State
from flappy.games.actions import blank_record
from flappy.networks import Actions, Network, Players, Policy, Population, expressed
from flappy.networks.network import Forward
from flappy.workers import playing, pool
from flappy.workers.packing import dumps
from flappy.workers.playing import RUNNING, Job, Moment

_SHARES = 2  # a batch is the episodes that are left, divided by this and by the workers
_SAMPLE_EVERY, _MOST_REPLAYS = 25, 32  # episodes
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
    counter_names: tuple[str, ...] = ()
    camera: Callable[[int, int], np.ndarray] | None = None  # from an episode and its steps


class WorkerEngine(Engine):
    name = "workers"
    game: Any  # a PythonGame

    def __init__(self, game: Game, workers: int, quiet: bool) -> None:
        self.game, self.workers, self.quiet = game, workers, quiet
        self.episode, self.repeats = self.prepared(), True
        self._best = -math.inf  # the highest score that has been seen to repeat
        self._counters: tuple[str, ...] | None = None  # their names, once an episode has told

    def prepared(self) -> playing.Episode:
        return self.game.episode()

    def refresh(self) -> None:
        episode, outdated = self.prepared(), pool.replace_outdated_workers()
        if outdated or episode != self.episode:
            self.change_to(replace(episode, fresh=self.episode.fresh))

    def change_to(self, episode: playing.Episode) -> None:
        self.episode, self.revision, self._best = episode, self.revision + 1, -math.inf

    def run(self, calls: Iterable[tuple]) -> list[Any]:
        return pool.run(self.episode, calls, self.workers)

    def note(self, news: str) -> None:
        if not self.quiet:
            notify(news)

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        job, players = job_for(policy, max_steps)
        ends = self.ends(job, players, courses.reset_seeds())
        blank = self.game.reset(courses[:1], 1)
        return self.game.outcome(replace(blank, **self._facts(ends, len(policy))))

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

        ends = list(itertools.chain(*self.run(calls())))
        places = {n: divmod(n, len(seeds)) for n in self._to_play_again(ends, len(players))}
        again = [(players[row], seeds[column], ends[n]) for n, (row, column) in places.items()]
        return ends if self.confirmed(job, again) else self.ends(job, players, seeds)

    def _to_play_again(self, ends: list[Moment], individuals: int) -> set[int]:
        """Choose episodes to replay as a check: a new best, and some of a validation or a test.

        Only good play may bring out what a new episode forgets to reset.
        """
        best = max(range(len(ends)), key=lambda number: ends[number].score)
        numbers = {best} if ends[best].score > self._best else set()
        self._best = max(self._best, ends[best].score)
        if individuals == 1:
            numbers.update(range(len(ends) - 1, 0, -max(_SAMPLE_EVERY, len(ends) // _MOST_REPLAYS)))
        return numbers if self.repeats else set()

    def confirmed(self, job: Job, played: list[tuple]) -> bool:
        """Whether each (player, seed, end) repeats with new objects. If not, all get new ones."""
        verdicts = self.run((playing.confirm, job, *one) for one in played)
        if words := [verdict for verdict in verdicts if isinstance(verdict, str)]:
            self.repeats = False
            self.note(words[0])
        elif not all(verdicts):
            self.start_afresh()
            return False
        return True

    def start_afresh(self) -> None:
        self.change_to(replace(self.episode, fresh=True))
        self.note(f"{self.game.name} remembers its earlier episodes, so each {self.game.afresh}")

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
        traces: list[playing.Trace] = self.run(calls)
        shape, steps = (
            (len(policy), len(courses)),
            min(max(1, *(t.moments[-1].steps for t in traces)), max_steps),
        )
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
            numbers, facts = (
                torch.arange(len(traces)).view(shape),
                self._facts(moments, len(policy)),
            )
            return replace(blank, time=time, episode=numbers, observation=seen, **facts)

        states = itertools.starmap(state, enumerate([*range(kept.start, steps, every), steps]))
        for start, end in itertools.pairwise(states):
            yield Segment(start, actions[start.time : end.time].unflatten(1, shape), end)

    def camera(self, seeds: list[int], actions: Tensor) -> Callable | None:
        """For a game that draws itself: `Moments.camera`, for these episodes' actions [T, N]."""
        return None

    def _facts(self, moments: list[Moment], individuals: int) -> dict[str, Any]:
        """Each of the moments' fields as a tensor [P, E, ...]."""
        ended = [one.counters.keys() for one in moments if one.cause != RUNNING or one.counters]
        if self._counters is None and ended:
            self._counters = tuple(sorted(ended[0]))
        names = self._counters or ()
        if other := next((sorted(keys ^ set(names)) for keys in ended if keys != set(names)), None):
            raise OwnCodeFailed(
                f"{self.game.name} gave the counter {other[0]} only in some episodes"
            )
        rows = [(*one[:3], *(one.counters.get(name, 0) for name in names)) for one in moments]
        table = torch.tensor(rows, dtype=torch.float64).unflatten(0, (individuals, -1))
        score, steps, cause = table[..., :3].unbind(2)
        facts = {"score": score, "steps": steps.int(), "cause": cause.int()}
        return facts | {"counters": table[..., 3:], "counter_names": names}


def job_for(policy: Policy, max_steps: int) -> tuple[Job, np.ndarray]:
    """What the workers are told, and a row for each player."""
    if isinstance(policy, Actions):
        return Job(None, max_steps), policy.actions.numpy()
    assert isinstance(policy, Population)
    policy = expressed(policy)
    form, network = for_a_worker(policy.network), policy.network
    in_python = None if isinstance(form, functools.partial) else network.in_python()
    job = Job(
        dumps(form),
        max_steps,
        in_python and dumps(in_python),
        network.noise,
    )
    return job, policy.genomes.detach().numpy()


def for_a_worker(network: Network) -> Callable[[np.ndarray], Forward]:
    """The network's NumPy form, for as long as that agrees with its own module.

    For one observation, NumPy takes a tenth of torch's time.
    """
    in_numpy = network.in_numpy()
    if in_numpy and _agrees(in_numpy, network):
        return in_numpy
    return functools.partial(_in_torch, network)


def _in_torch(network: Network, genome: np.ndarray) -> Forward:
    player = Population(network, torch.tensor(genome)[None])
    for_a_batch = functools.cache(functools.partial(Players, player))  # each row has its memory

    @torch.no_grad()
    def forward(seen: np.ndarray) -> np.ndarray:
        given = torch.tensor(seen).reshape(1, -1, *network.input_shape)
        return for_a_batch(given.shape[1])(given).numpy().reshape(*seen.shape[:-1], -1)

    return forward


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
