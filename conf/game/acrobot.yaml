# @package _global_
# The rules of Gymnasium's Acrobot-v1, and the training settings that suit them.
defaults:
  - override /algo: pgpe

game:
  kind: acrobot
  name: acrobot
  default_max_steps: 500
  step_seconds: 0.2  # the physics' step too

  gravity: 9.8
  torque: 1

algo: {patience: null}  # its last gains come slowly
population_size: 129
episodes: 16
generations: 2048
validation_episodes: 4096
validation: {candidates: 1, first: 4096, every: 32}
