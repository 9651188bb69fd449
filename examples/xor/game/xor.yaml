# @package _global_
defaults:
  - override /algo: neat

game:
  kind: xor
  name: xor
  default_max_steps: 4
  step_seconds: 1

target_score: 3.9  # of 4
normalise: false
episodes: 1        # every course is the same
validation_episodes: 1
test_episodes: 1
