"""The snakes' arrays for the kernel, and the way back from them to tensors."""

import functools

import numpy as np
import torch

from flappy.games import Courses
from flappy.games.rollout import EpisodeRollout, episode_record
from flappy.games.snake import kernel
from flappy.games.snake.bitboard import Layout
from flappy.games.snake.rules import SnakeRules, SnakeState
from flappy.games.snake.settings import SELF, SURE, WALL
from flappy.games.snake.world import OBSERVATION_CODES, World
from flappy.models import Policy

_FIELDS = ("head", "heading", "food", "length", "hunger")
_FOR_LANES = ("chance", "safe_food")
_SNAKE = episode_record(*_FIELDS, *_FOR_LANES)
_layout = functools.lru_cache(maxsize=4)(Layout.of)


class SnakeRollout(EpisodeRollout):
    game_cost = 4000
    observe, step = staticmethod(kernel.observe), staticmethod(kernel.step)

    def __init__(self, rules: SnakeRules, policy: Policy, courses: Courses) -> None:
        super().__init__(policy, courses, _SNAKE)
        self._rules, self._layout = rules, _layout(rules)
        start = rules.reset(courses, 1)
        for name in _FIELDS:
            self.episodes[name] = np.tile(getattr(start, name)[0].numpy(), len(policy))
        self.episodes["chance"] = SURE
        self._free = np.tile(self._layout.whole, (len(self.episodes), 1))
        self._free[:, self._layout.word[rules.start_cell]] ^= self._layout.bit[rules.start_cell]
        self._trail = np.zeros((len(self.episodes), 2 ** (rules.area - 1).bit_length()), np.int16)
        self._entered = np.zeros((len(self.episodes), rules.pitch**2), np.int32)
        self._trail[:, 0], self._entered[:, rules.start_cell] = rules.start_cell, 1

    def world(self) -> World:
        rules = self._rules
        ys, xs = np.indices((rules.pitch, rules.pitch)).reshape(2, -1) - 1
        return World(
            self.episodes,
            self._free,
            self._trail,
            self._entered,
            self._courses.arrays(),
            self._layout,
            xs,
            ys,
            np.array(rules.strides),
            rules.board_size,
            rules.hunger_limit,
            rules.horizon,
            OBSERVATION_CODES.get(rules.observation, 0),  # listed actions see nothing
            region=np.zeros(64, np.uint64)[: len(self._layout.whole)],  # a cache line to itself
            within=np.zeros(64, np.uint64)[: len(self._layout.whole)],
            moves=np.zeros((16, 3), np.int64),
        )

    def state(self, time: int) -> SnakeState:
        snakes = self.episodes
        moves = snakes["steps"] - np.isin(snakes["cause"], (WALL, SELF))
        taken = torch.from_numpy(self._entered - (moves + 1 - snakes["length"])[:, None])
        taken = taken.clamp_(min=0).short() + self._rules.empty_board(taken.device)
        boards = taken.unflatten(0, (-1, len(self._courses)))
        unused = () if self._rules.observation == "lanes" else _FOR_LANES
        fields = {name: values for name, values in self.tensors().items() if name not in unused}
        return SnakeState(time=time, courses=self._courses, taken=boards, **fields)
