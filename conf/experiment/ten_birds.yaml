# @package _global_
# ssusnic/Machine-Learning-Flappy-Bird: ten 2-6-1 birds on one course a generation.
defaults:
  - override /game: flappy_trees
  - override /model: dense
  - override /algo: winners

game:
  observation: offsets
model:
  hidden: [6]
  activation: sigmoid
  init: {distribution: uniform, scale: 0.1, zero_biases: false}
hard_share: 0
drills: {kept: 0}
fitness: distance
population_size: 10
episodes: 1
