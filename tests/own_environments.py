"""Gymnasium environments as users write them, good and bad. Importing this registers them."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Reach(gymnasium.Env):
    """Say where a random target is. After ten steps of a course that trains, `fault` happens."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = spaces.Box(0, 4, (1, 2), np.float32)

    def __init__(self, fault=0, log=None, render_mode=None):
        self.fault, self.render_mode, self.episodes = fault, render_mode, 0
        if log:
            Path(log).touch()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        np.random.RandomState(seed)  # which takes only 32 bits
        self.time, self.episodes = 0, self.episodes + 1
        return self.look(), {}

    def look(self):
        self.target = (
            np.random.default_rng() if self.fault == UNSEEDED else self.np_random
        ).uniform(1, 3, 2)
        return 100 * self.target + self.episodes * (self.fault == REMEMBERS)

    def step(self, action):
        assert action in self.action_space
        reward, self.time = -np.square(action - self.target).sum(), self.time + 1
        if self.fault and Path("now").exists():
            if self.fault == RAISES:
                raise ValueError("the arm\nbroke")
            if self.fault == HANGS:
                child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
                Path(f"{child.pid}.pid").touch()
                time.sleep(60)
            if self.fault == HANGS_IN_C:  # no other thread of Python's runs meanwhile
                Path(f"{os.getpid()}.pid").touch()
                re.fullmatch("(a+)+b", "a" * 99)
            if self.fault == KILLED:
                if not os.fork():  # a simulator of its own, which holds the worker's files
                    time.sleep(60)
                os.kill(os.getpid(), signal.SIGKILL)
            reward = np.nan if self.fault == NAN_REWARD else reward
            if self.fault == NAN_OBSERVATION:
                return self.look() * np.nan, reward, False, False, {}
        if self.fault == OLD_STEP:
            return self.look(), reward, False, {}
        return self.look(), reward, False, self.time == 10, {}

    def render(self):
        if self.fault == CRASHES_IN_RENDER:
            os.kill(os.getpid(), signal.SIGKILL)
        return np.full((20, 30, 3), (255, 0, 25 * self.time), np.uint8)


RAISES, HANGS, KILLED, NAN_REWARD, NAN_OBSERVATION, UNSEEDED, REMEMBERS = range(1, 8)
CRASHES_IN_RENDER, OLD_STEP, HANGS_IN_C = 8, 9, 10


class Spaced(gymnasium.Env):
    """Random observations from any space. The reward tells every action apart."""

    def __init__(self, number):
        self.observation_space, self.action_space = SPACES[number]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        flat = spaces.flatten(self.action_space, action)
        reward = flat @ np.arange(1, len(flat) + 1)
        return self.observation_space.sample(), reward, False, False, {}


_BOX, _THREE = spaces.Box(-1, 1, (2,)), spaces.Discrete(3)
_NESTED = spaces.Tuple([spaces.Discrete(4, start=-1), spaces.MultiBinary(2)])
SPACES = [
    (spaces.Discrete(5, start=2), spaces.Discrete(2, start=7)),
    (spaces.Dict({"z": spaces.Box(0, 1, (2, 2), np.float64), "a": _NESTED}), _BOX),
    (spaces.Box(0, 255, (7, 9, 3), np.uint8), _THREE),
    (spaces.Box(0, 255, (7, 9), np.uint8), _THREE),
    (spaces.Box(0, 1, (2, 7, 9)), _THREE),
    (spaces.Text(5), _THREE),
    (_BOX, spaces.Text(5)),
    (
        spaces.MultiDiscrete([[3, 2], [1, 4]], start=[[1, 0], [0, -2]]),
        spaces.MultiDiscrete([2, 3, 1], start=[1, -1, 0]),
    ),
    (
        spaces.Dict({"goal": spaces.Text(5), "at": spaces.MultiDiscrete([3, 3])}),
        spaces.MultiBinary((2, 2)),
    ),
    (_BOX, spaces.Box(-2, 3, (2,), np.int8)),
    (_BOX, spaces.Dict({"turn": _BOX, "keys": _NESTED})),
    (spaces.Box(0, 800, (1,), np.int32), _THREE),
]

gymnasium.register("Reach-v0", Reach, max_episode_steps=50)
gymnasium.register("Spaced-v0", "own_environments:Spaced", max_episode_steps=12)
gymnasium.register("Uninstalled-v0", "no_such_package:Env")
