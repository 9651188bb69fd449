# @package _global_
# The rules of Gymnasium's Pendulum-v1, and the training settings that suit them.
defaults:
  - override /algo: cma

game:
  kind: pendulum
  name: pendulum
  default_max_steps: 200
  step_seconds: 0.05  # the physics' step too

  gravity: 10
  max_torque: 2

population_size: 128
episodes: 16
generations: 1024
validation_episodes: 2048
validation: {candidates: 1, first: 2048, every: 16}
