# @package _global_
# The conv network on flappy_pixel: a small view, in place of the whole frame.
defaults:
  - override /algo: es

game:
  observation: view
model:
  stride: 2

algo: {patience: null}
population_size: 128
episodes: 2
training_steps: 1500
generations: 600
drills: {kept: 0}
validation_episodes: 2048
validation: {candidates: 1, every: 10}
