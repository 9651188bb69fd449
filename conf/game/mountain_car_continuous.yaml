# @package _global_
# The rules of Gymnasium's MountainCarContinuous-v0, and the training settings that suit them.
defaults:
  - override /algo: cma

game:
  kind: mountain_car_continuous
  name: mountain_car_continuous
  default_max_steps: 999
  step_seconds: 1/30

  gravity: 0.0025
  power: 0.0015
  goal: 0.45  # the flag's x

population_size: 128
episodes: 16
generations: 2048  # most searches end at full throttle, so it needs many
validation_episodes: 2048
validation: {candidates: 1, first: 2048, every: 16}
