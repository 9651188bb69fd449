"""The gym engine: real Gymnasium environments, in a worker process on each core.

Each episode is played alone, from its own reset seed, so no other can change its result.
"""

import functools
import itertools
import math
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flappy.checks.errors import BadInput, Unsupported, notify
from flappy.checks.parsing import parse
from flappy.engines.base import TRACE_STEPS, Segment
from flappy.environments import episodes, networks, pool, recipes
from flappy.games import Courses, Outcome
from flappy.games.actions import blank_record
from flappy.games.environment import Environment, Episodes, Spaces
from flappy.models import Actions, Network, Players, Policy, Population, expressed
from flappy.models.forwards import check_supported, is_dense
from flappy.models.graph.cascade import Cascade
from flappy.models.recurrent import RecurrentNetwork

_SHARES = 2  # a worker takes at most one in so many of its part of the episodes that are left
_MOST_GENES = 2**22  # in one message


class GymEngine:
    name = "gym"
    device = torch.device("cpu")

    def __init__(self, game: Environment, threads: int, quiet: bool) -> None:
        self.game, self._workers, self._recipe = game, threads, game.recipe()
        facts, self._fresh = pool.run(self._recipe, [("describe",), ("remembers",)], threads)
        if parse(Spaces, facts["spaces"], "game.spaces") != game.spaces:
            raise BadInput(f"{game.name} has other spaces now than when its network was made")
        if self._fresh and not quiet:
            notify(
                f"{game.name} remembers its earlier episodes, so each episode gets a new one. If "
                "it has a wrapper that learns, such as NormalizeObservation, leave that off"
            )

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

        ends = itertools.chain(*pool.run(self._recipe, calls(), self._workers))
        facts = _facts(list(ends), len(policy))
        return Outcome(facts["score"], facts["steps"], facts["cause"], {"bonus": facts["bonus"]})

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

    def count_positive(self, population: Population, rows: Tensor) -> Tensor:
        raise Unsupported(f"{self.game.name} has no file of decisions")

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


def for_a_worker(network: Network) -> Any:
    """The network in NumPy, which is faster for one observation; or else as its own module."""
    with suppress(Unsupported):
        check_supported(network)
        model, inputs, outputs = network.model, network.inputs, network.outputs
        if isinstance(network, Cascade):
            widths = (inputs, network.hidden, outputs)
            return networks.GraphInNumpy(widths, model.activation, model.recurrent)
        if isinstance(network, RecurrentNetwork):
            return networks.RecurrentInNumpy((inputs, *model.hidden, outputs), model.cell == "gru")
        if is_dense(network):
            return networks.DenseInNumpy((inputs, *model.hidden, outputs), model.activation)
    return networks.InTorch(recipes.pack(functools.partial(_in_torch, network)))


def _in_torch(network: Network, genome: np.ndarray) -> networks.Forward:
    players = Players(Population(network, torch.tensor(genome)[None]), 1)
    return lambda seen: players(torch.tensor(seen).view(1, 1, *network.input_shape))[0, 0].numpy()


def _facts(moments: list[episodes.Moment], individuals: int) -> dict[str, Any]:
    """Each of the moments' fields as a tensor [P, E]."""
    score, steps, cause, bonus = torch.tensor(moments, dtype=torch.float64).T.unflatten(
        1, (individuals, -1)
    )
    return {"score": score, "steps": steps.int(), "cause": cause.int(), "bonus": bonus}
