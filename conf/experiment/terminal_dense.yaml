# @package _global_
# The terminal game's published recipe. It gives no population size; 256 is our choice.
defaults:
  - override /game: flappy
  - override /model: dense
  - override /algo: truncation

model:
  init: {distribution: normal, scale: 0.1, zero_biases: true}
hard_share: 0
drills: {kept: 0}
fitness: score
population_size: 256
episodes: 3
generations: 100
