# @package _global_
# The rules of Gymnasium's Acrobot-v1, and the training settings that suit them.
defaults:
  - override /algo: cma

game:
  kind: acrobot
  name: acrobot
  default_max_steps: 500
  step_seconds: 0.2  # the physics' step too

  gravity: 9.8
  torque: 1

population_size: 128
episodes: 16
generations: 600
validation_episodes: 2048
validation: {candidates: 1, first: 2048, every: 20}
