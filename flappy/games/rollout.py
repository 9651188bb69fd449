"""A compiled rollout for any game that can observe and step one episode.

Episodes take turns in the lanes of the network's vectors, each at its own pace. When one ends, the
next takes its place.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from flappy.checks.errors import Unsupported
from flappy.games import ALIVE, Courses
from flappy.games.interfaces import Advance, Rollout
from flappy.games.senses import QUANTILES, quantile
from flappy.kernels import inlined, kernel
from flappy.models import Actions, Policy, Population, forwards
from flappy.models import kernel as dense

ASK = -1  # in place of an action: the network decides
NO_ACTIONS = np.zeros((0, 0), np.int32)
_MOST_LANES = 32


def episode_record(*whole_numbers: str, **arrays: tuple[int, ...]) -> np.dtype:
    """One episode's state in a kernel, with the same names as in the game's State."""
    fields = [(name, np.int32) for name in ("course", "steps", "cause", *whole_numbers)]
    return np.dtype([*fields, *((name, np.int32, shape) for name, shape in arrays.items())])


def next_action(rollout: Rollout, time: int) -> int:
    """The next action in the first episode, which has reached `time`."""
    actions = np.zeros((1, len(rollout.cause)), np.int32)
    rollout.player(range(1))(np.zeros(1, np.int64), time, time + 1, actions)
    return int(actions[0, 0])


class EpisodeRollout(ABC):
    """A game fills in the four static methods, which take the `world` that it makes."""

    game_cost: ClassVar[int]  # of a step without the network, in multiply-adds

    def __init__(self, policy: Policy, courses: Courses, record: np.dtype) -> None:
        self._policy, self._courses = policy, courses
        self.episodes = np.zeros(len(policy) * len(courses), record)
        self.episodes["course"] = np.tile(np.arange(len(courses)), len(policy))
        self.steps, self.cause = self.episodes["steps"], self.episodes["cause"]
        self.step_cost, self.lanes = self.game_cost, 1
        if isinstance(policy, Population):
            forwards.check_supported(network := policy.network)
            if len(network.input_shape) == 3:
                raise Unsupported("a picture is left to the compiler")
            self.step_cost += network.rows * network.size
            self.lanes = dense.fitting_lanes(network, _MOST_LANES) // network.rows
            shape = (len(self.episodes), network.rows, network.memory // network.rows)
            self._memory = np.zeros(shape, np.float32)
            self.memory = torch.from_numpy(self._memory).view(
                len(policy), len(courses), network.memory
            )

    @abstractmethod
    def world(self) -> Any:
        """Make one thread's NamedTuple of the rules, `episodes`, and whatever else it needs."""

    @staticmethod
    @abstractmethod
    def observe(world: Any, episode: int, out: np.ndarray, lane: int) -> None:
        """Write `out[value, lane]`; or for a shared network, `out[value, lane + action]`."""

    @staticmethod
    @abstractmethod
    def step(world: Any, episode: int, action: int) -> None:
        """Take one step of one episode. The loop then adds 1 to its `steps`."""

    @staticmethod
    @inlined
    def forced(world: Any, episode: int) -> int:
        """The action, if a network has no say in it; else ASK."""
        return ASK

    @staticmethod
    @inlined
    def pilot(world: Any, episode: int) -> int:
        return 0

    def player(self, episodes: range) -> Advance:
        policy, courses, seeds = self._policy, len(self._courses), self._courses.arrays().seeds
        if isinstance(policy, Population):
            network = policy.network
            loop = _network_loop(type(self), forwards.forward_for(network))
            lanes = dense.fitting_lanes(network, _MOST_LANES)
            net = forwards.in_lanes(network, policy.genomes.contiguous().numpy(), lanes)
            noise = (np.float32(network.noise) * QUANTILES[: None if network.noise else 0], seeds)
            player: tuple = (net, self._memory, noise, np.zeros(self.lanes, np.uint32))
        else:
            loop = _listed_loop(type(self))
            listed = policy.actions if isinstance(policy, Actions) else torch.zeros(0, 0).byte()
            player = (listed.contiguous().numpy(),)
        fixed = (self.world(), courses, *player)

        def advance(live: np.ndarray, start: int, stop: int, actions: np.ndarray | None) -> None:
            loop(*fixed, live, start, stop, NO_ACTIONS if actions is None else actions)

        return advance

    def tensors(self) -> dict[str, Tensor]:
        """The records' fields, each [P, E, ...]."""
        episodes = self.episodes.reshape(-1, len(self._courses))
        fields = {k: torch.from_numpy(episodes[k].copy()) for k in episodes.dtype.names or ()}
        return {**fields, "course": fields["course"].long()}


@inlined
def _add_noise(net: dense.Lanes, lane: int, rows: int, noise: tuple, record: Any) -> None:
    (amounts, seeds), inputs = noise, net.widths[0]
    for value in range(rows * inputs):
        drawn = quantile(seeds[record.course], np.int64(record.steps), value, rows * inputs)
        net.values[value % inputs, lane + value // inputs] += amounts[drawn]


@inlined
def _choice(net: dense.Lanes, lane: int, rows: int) -> int:
    """Choose as `Game.act` does, from the last rows of `values`, or one row's next few lanes."""
    logits, last = net.widths[-1], len(net.values) - 1
    if logits * rows == 1:
        return int(net.values[last, lane] > 0)
    first, choice = last - logits + 1, 0
    best = net.values[first, lane]
    for action in range(1, logits * rows):
        logit = net.values[last, lane + action] if rows > 1 else net.values[first + action, lane]
        choice, best = (action, logit) if logit > best else (choice, best)
    return choice


@functools.cache
def _network_loop(game: type[EpisodeRollout], forward: forwards.Forward) -> Callable[..., None]:
    observe, step, forced = game.observe, game.step, game.forced
    remembers = forward is not dense.forward

    def loop(
        world: Any,
        courses: int,
        net: dense.Lanes,
        memory: np.ndarray,  # [episodes, rows, M]
        noise: tuple[np.ndarray, np.ndarray],  # its quantiles, if any, and the courses' seeds
        seated: np.ndarray,
        live: np.ndarray,
        start: int,
        stop: int,
        actions: np.ndarray,
    ) -> None:
        _, rows, remembered = memory.shape
        count = waiting = min(len(seated), len(live))
        for seat in range(count):
            seated[seat] = live[seat]
            for row in range(rows):
                dense.seat(net, seat * rows + row, live[seat] // courses)

        while count:
            for seat in range(count):
                observe(world, seated[seat], net.values, seat * rows)
                if len(noise[0]):
                    _add_noise(net, seat * rows, rows, noise, world.episodes[seated[seat]])
            if remembers:
                for lane in range(count * rows):
                    for i in range(remembered):
                        net.memory[i, lane] = memory[seated[lane // rows], lane % rows, i]
            forward(net, count * rows)
            if remembers:
                for lane in range(count * rows):
                    for i in range(remembered):
                        memory[seated[lane // rows], lane % rows, i] = net.memory[i, lane]

            for seat in range(count - 1, -1, -1):
                episode = seated[seat]
                record, action = world.episodes[episode], forced(world, episode)
                if action == ASK:
                    action = _choice(net, seat * rows, rows)
                playing = True
                while playing and action != ASK:
                    if len(actions):
                        actions[record.steps - start, episode] = action
                    step(world, episode, action)
                    record.steps += 1
                    playing = record.cause == ALIVE and record.steps < stop
                    # A network that remembers must see the steps in which it has no say, too.
                    action = ASK if remembers and remembered else forced(world, episode)
                if playing:
                    continue

                if waiting < len(live):
                    seated[seat], waiting = live[waiting], waiting + 1
                else:
                    seated[seat], count = seated[count - 1], count - 1
                for row in range(rows):
                    dense.seat(net, seat * rows + row, seated[seat] // courses)

    loop.__qualname__ = f"{game.__name__}_{forward.__name__}_loop"  # a cache entry for each
    return kernel(loop)


@functools.cache
def _listed_loop(game: type[EpisodeRollout]) -> Callable[..., None]:
    step, pilot = game.step, game.pilot

    def loop(
        world: Any,
        courses: int,
        listed: np.ndarray,  # [P, T], or none for the game's pilot
        live: np.ndarray,
        start: int,
        stop: int,
        actions: np.ndarray,
    ) -> None:
        for episode in live:
            record = world.episodes[episode]
            while record.cause == ALIVE and record.steps < stop:
                action = 0 if len(listed) else pilot(world, episode)
                if record.steps < listed.shape[1]:
                    action = listed[episode // courses, record.steps]
                if len(actions):
                    actions[record.steps - start, episode] = action
                step(world, episode, action)
                record.steps += 1

    loop.__qualname__ = f"{game.__name__}_listed_loop"
    return kernel(loop)
