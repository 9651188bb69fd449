"""Train a bird, load it again as a plain nn.Module, and test it under harder rules."""

import tempfile

import torch

import flappy

config = flappy.configure(game="flappy", model={"hidden": [6]}, seed=1)
with tempfile.TemporaryDirectory() as run:
    flappy.train(config, run, lambda report: print(report.generation, report.statistics.best))
    bird, config = flappy.load_champion(run)

print(bird)
seen = torch.tensor([0.9, 0.5, 0.5, 0.3, 0.7])  # low, falling, and well under the gap
print("low and falling, it", "flaps" if bird(seen) > 0 else "waits")
print("as trained:", flappy.evaluate(bird, config))

narrow = flappy.configure(game={"gap": 5}, model={"hidden": [6]})
print("a gap of 5:", flappy.evaluate(bird, narrow))
