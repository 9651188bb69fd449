# @package _global_
# Two poles on one cart, and the training settings that suit them.
defaults:
  - override /algo: cma

game:
  kind: double_pole
  name: double_pole
  default_max_steps: 5000
  step_seconds: 0.02      # the physics takes two steps of half this
  observation: positions  # positions, which takes a network with memory; full adds the speeds
  force: 10               # newtons, at a push of 1
  long_half_length: 0.5   # metres; a pole weighs 0.1 kg a metre
  short_half_length: 0.05

algo: {patience: 50}  # a search that balances by drifting off the track seldom recovers

fitness: steady
normalise: false  # the observations are scaled already
population_size: 65
generations: 4000
episodes: 4
training_steps: 1000
validation_episodes: 1024
validation: {candidates: 2, first: 16, every: 8}
