# @package _global_
# The conv network on T-Rex. The obstacles that kill it are rare, so it needs many courses.
defaults:
  - override /algo: es

game:
  observation: view
model:
  stride: 2

population_size: 32
episodes: 16
generations: 700
validation_episodes: 1024
validation: {candidates: 1, first: 256, every: 10}
