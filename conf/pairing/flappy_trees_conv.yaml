# @package _global_
# The conv network on flappy_trees, whose drops are steeper than flappy_pixel's.
defaults:
  - flappy_pixel_conv

population_size: 96
episodes: 4
training_steps: 1000
generations: 2000
restart_every: 500  # a run that has not succeeded by then is usually stuck
