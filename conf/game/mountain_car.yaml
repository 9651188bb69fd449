# @package _global_
# The rules of Gymnasium's MountainCar-v0, and the training settings that suit them.
defaults:
  - override /algo: cma

game:
  kind: mountain_car
  name: mountain_car
  default_max_steps: 200
  step_seconds: 1/30

  gravity: 0.0025
  power: 0.001
  goal: 0.5  # the flag's x

population_size: 128
episodes: 16
generations: 512
validation_episodes: 2048
validation: {candidates: 1, first: 2048, every: 16}
