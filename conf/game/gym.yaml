# @package _global_
# Any Gymnasium environment, and training settings that suit most of them.
defaults:
  - override /algo: cma_fine

game:
  kind: gym
  id: null     # such as Hopper-v5
  kwargs: {}   # for gymnasium.make
  timeout: 30  # seconds, after which a call to the environment counts as hanging

  name: auto               # these three are the environment's own
  default_max_steps: auto
  step_seconds: auto

fitness: earned
population_size: 33
episodes: 4  # one course alone would reward taking risks
enough_steps: 1000
generations: 10000
max_live_steps: 2000000
validation_episodes: auto
test_episodes: auto
validation: {candidates: 1, first: 1000, every: 16}
