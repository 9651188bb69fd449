"""The tensor engine: any game with any model, on any torch device."""

import functools
import math
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor

from flappy.engines.engine import Engine, Playback, chunks, plays_users_code, working_bytes
from flappy.engines.judge import judge_code
from flappy.engines.threads import Abandoned, Threads
from flappy.engines.watchdog import Watchdog
from flappy.games import ALIVE, Courses, Game, Outcome, State
from flappy.games.actions import action_dtype, action_shape, decide
from flappy.games.authorship import has_our_rules
from flappy.games.interfaces import Piloted, required
from flappy.games.senses import sensed
from flappy.games.sides import own_outcome
from flappy.networks import Actions, Players, Policy, Population, expressed
from flappy.plugins.endless import LoopGuard
from flappy.plugins.lines import naming_bad_indices
from flappy.system import deadline
from flappy.system.torch_state import standard_torch

CHUNK_FLOATS = {"cpu": 2**25, "cuda": 2**28}  # a chunk's working memory; fixed, so runs repeat
_LOOK_EVERY = 16  # steps; each look at who is alive waits for the device
_REPACK_BELOW = 0.85  # the live share
_ROW_COST = 2  # a row's own weights cost about as much as this many episodes


class Decider(NamedTuple):
    choose: Callable[[State], Tensor]  # the actions; a call is a step, and changes the memory
    memory: Tensor  # [P, E, M], where M is 0 for a policy that has none


class TensorEngine(Engine):
    name = "tensor"

    def __init__(self, game: Game, device: torch.device, threads: int) -> None:
        self.game, self.device = game, device
        self._threads, self._episode_bytes = Threads(threads), working_bytes(game)
        self._guard = nullcontext if has_our_rules(game) else LoopGuard

    def play(self, policy: Policy, courses: Courses, max_steps: int) -> Outcome:
        policy, courses = expressed(policy), courses.to(self.device)
        blank = self.game.outcome(self.game.reset(courses[:1], 1))
        result = blank.map(lambda values: values.new_empty(len(policy), len(courses)))
        play_chunk = functools.partial(self._play_chunk, policy, courses, max_steps, result)
        parts = self._chunks(policy, len(courses))
        # A chunk to a core is faster than sharing out each operation.
        if self.device.type == "cpu" and len(parts) >= self._threads.count:
            with standard_torch(threads=1):
                self._threads.each(play_chunk, parts)
        else:
            with standard_torch(self._threads.count):
                for chunk in parts:
                    play_chunk(chunk, Abandoned())
                    deadline.check()
        return result

    def judge(self, policy: Policy, courses: Courses, max_steps: int, effort: float = 1) -> None:
        if plays_users_code(self.game, policy):
            judge_code(self.game, self.begin, policy, courses, max_steps, effort)

    def begin(self, policy: Policy, courses: Courses, max_steps: int = 0) -> Playback:
        state = self.game.reset(courses.to(self.device), len(policy))
        watchdog = Watchdog(self.game)
        everyone = torch.arange(len(policy), device=self.device)
        choose, memory = self._decider(expressed(policy), everyone, len(courses), watchdog)

        @naming_bad_indices()
        def record(start: int, stop: int) -> tuple[Tensor, State]:
            nonlocal state
            actions = []
            while state.time < stop and (state.cause == ALIVE).any():
                with self._guard():
                    actions.append(choose(state))
                    state = self.game.step(state, actions[-1])
            watchdog.check(state)
            return torch.stack(actions), state

        return Playback(state, record, lambda: memory)

    @naming_bad_indices()
    def _play_chunk(
        self,
        policy: Policy,
        courses: Courses,
        max_steps: int,
        result: Outcome,
        chunk: tuple[slice, slice],
        abandoned: threading.Event,
    ) -> None:
        """Row r of the state belongs to `individuals[r]`. Rows are repacked as episodes die."""
        rows, columns = chunk
        individuals = torch.arange(rows.start, rows.stop, device=self.device)
        state = self.game.reset(courses[columns], len(individuals))
        watchdog = Watchdog(self.game)
        decider = self._decider(policy, individuals, state.cause.shape[1], watchdog)
        real = torch.ones_like(state.cause, dtype=torch.bool)  # false for padding
        live_when_packed = real.numel()
        while not abandoned.is_set():
            with self._guard():
                for _ in range(min(_LOOK_EVERY, max_steps - state.time)):
                    state = self.game.step(state, decider.choose(state))
            watchdog.check(state)
            live = real & (state.cause == ALIVE)
            count = int(live.sum()) if state.time < max_steps else 0
            if count >= _REPACK_BELOW * live_when_packed:
                continue

            owners = individuals[:, None].expand_as(real)
            places = (owners[real], columns.start + state.course[real])
            outcome = own_outcome(self.game, state)
            for stored, values in zip(result.tensors(), outcome.tensors(), strict=True):
                stored[places] = values[real]
            if count == 0:
                return
            episodes, individuals, real = _pack(live, owners)
            state, memory = state.select(episodes), decider.memory.flatten(0, 1)[episodes]
            decider = self._decider(policy, individuals, episodes.shape[1], watchdog)
            decider.memory.copy_(memory)
            live_when_packed = count

    def _decider(
        self, policy: Policy, individuals: Tensor, episodes: int, watchdog: Watchdog
    ) -> Decider:
        if isinstance(policy, Population):
            genomes = policy.genomes.to(self.device)[individuals]
            players = Players(Population(policy.network, genomes), episodes)

            def choose(state: State) -> Tensor:
                seen = sensed(policy.network, state, watchdog.observe(state))
                return decide(self.game, state, players(seen))

            return Decider(choose, players.memory)
        if isinstance(policy, Actions):
            listed = policy.actions.to(self.device)[individuals]
            listed = torch.cat([listed, listed.new_zeros(len(listed), 1, *listed.shape[2:])], 1)

            def next_listed(state: State) -> Tensor:
                action = listed[:, min(state.time, listed.shape[1] - 1), None]
                shape = (*state.cause.shape, *action_shape(self.game))
                return action.to(action_dtype(self.game)).expand(shape)

            return Decider(next_listed, listed.new_zeros(len(listed), episodes, 0))
        advise = required(self.game, Piloted).advise
        nothing = torch.zeros(len(individuals), episodes, 0, device=self.device)
        return Decider(functools.partial(advise, policy.name), nothing)

    def _chunks(self, policy: Policy, courses: int) -> list[tuple[slice, slice]]:
        """Ranges of individuals and of courses."""
        per_episode = self._episode_bytes // 4 + math.prod(self.game.observation_shape)
        per_individual = 0
        if isinstance(policy, Population):
            per_episode += policy.network.working_floats
            per_individual = policy.network.size
        budget = CHUNK_FLOATS.get(self.device.type, CHUNK_FLOATS["cpu"])
        return chunks(len(policy), courses, budget // per_episode, per_individual / per_episode)


def _pack(live: Tensor, owners: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Lay the live episodes out in rows of one width, each row belonging to one individual.

    Returns the episodes' flat indices [rows, width], each row's individual, and a mask that is
    false where a short row is padded with a copy of its last episode.
    """
    episodes = live.flatten().nonzero()[:, 0]
    individuals, counts = owners.flatten()[episodes].unique_consecutive(return_counts=True)
    widths = torch.tensor([1, 2, 4, 8, 16, 64, 256], device=live.device)
    widths = torch.cat([widths, counts.max()[None]]).clamp(max=live.shape[1])
    rows_by_width = -(-counts // widths[:, None])
    best = (rows_by_width.sum(1) * (widths + _ROW_COST)).argmin()
    width, rows = int(widths[best]), rows_by_width[best]

    owner = torch.repeat_interleave(rows)
    row_of_owner = torch.arange(len(owner), device=live.device) - (rows.cumsum(0) - rows)[owner]
    rank = row_of_owner[:, None] * width + torch.arange(width, device=live.device)
    first, count = (counts.cumsum(0) - counts)[owner, None], counts[owner, None]
    return episodes[first + torch.minimum(rank, count - 1)], individuals[owner], rank < count
