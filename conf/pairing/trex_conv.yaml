# @package _global_
# The conv network on T-Rex. It must learn the speed from two pictures, so its weights have to
# change together, which CMA-ES finds out.
defaults:
  - override /algo: cma

game:
  observation: view

algo: {patience: 128}
population_size: 128
episodes: 2
generations: 896
validation_episodes: 1024
validation: {candidates: 1, first: 256, every: 16}
