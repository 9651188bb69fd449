# @package _global_
# neurosnake 0.1.1's recipe: 12-16-3 brains, 20 games each.
defaults:
  - override /algo: rank
  - override /game: snake
  - override /model: dense

game:
  observation: classic
model:
  hidden: [16]
  activation: relu
  init: {distribution: uniform, scale: 1, zero_biases: false}
fitness: neurosnake
population_size: 100
episodes: 20
generations: 100
validation: {candidates: 4, first: 128, every: 1}
