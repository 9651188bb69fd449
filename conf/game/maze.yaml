# @package _global_
# The rules of Kheperax's standard maze, and the training settings that suit them.
defaults:
  - override /algo: map_elites

game:
  kind: maze
  name: maze
  default_max_steps: 250
  step_seconds: 0.04

  target: null  # [0.15, 0.9] is Kheperax's; with null, a robot pays only for its wheels' effort

archive:
  measures: [x, y]

# Nothing is random, so one course is all of them.
episodes: 1
validation_episodes: 1
test_episodes: 1
validation: {candidates: 1, first: 1, every: 16}
population_size: 1000
generations: 4000
