# @package _global_
# The conv network on Snake: the cells around the head, in place of the whole board.
defaults:
  - override /algo: es_noisy

game:
  observation: view
model:
  filters: [8]
  stride: 2
  activation: tanh
  init: {scale: 0.1}

algo: {patience: 100}  # a line that has not found the lanes stops near 35 food
population_size: 128
generations: 1024
validation: {first: 128, every: 32}
