"""Set an agent against a champion on the same courses: pip install gymnasium"""

import gymnasium
import numpy as np

import flappy
import flappy.gym  # registers the environments

GAMES, STEPS = 3, 1000


def agent(observation: np.ndarray) -> int:
    """Put your own here. This one flaps when it is well below the middle of the gap."""
    return int(observation[0] > 0.15)


env, scores = gymnasium.make("flappy/FlappyTrees-v0", max_steps=STEPS), []
for seed in range(GAMES):
    observation, info = env.reset(seed=seed)
    terminated = truncated = False
    while not (terminated or truncated):
        observation, _, terminated, truncated, info = env.step(agent(observation))
    scores.append(info["score"])
print("agent:", np.mean(scores))

config = flappy.configure(game="flappy_trees", max_steps=STEPS)
print("champion:", flappy.evaluate(flappy.train(config), config, GAMES, seed=0)["mean"])
