import gymnasium
import numpy as np


class Harvest(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.float32([0]), {}

    def step(self, action):
        self.time += 1
        return np.float32([self.time / 1200]), action, self.time == 1200, False, {}


gymnasium.register("Harvest-v5", Harvest)
