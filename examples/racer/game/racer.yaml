# @package _global_
# The rules, and the training settings that suit them.
defaults:
  - override /algo: cma

game:
  kind: racer  # the name that racer.py registers
  name: racer
  default_max_steps: 600
  step_seconds: 0.04

  top_speed: 24    # m/s; a step must be shorter than the car's radius
  acceleration: 12  # m/s², and the brakes' too
  grip: 25         # the most sideways acceleration, m/s²
  car_radius: 1
  sight: 40

population_size: 64
episodes: 4
generations: 100
validation_episodes: 64
validation: {candidates: 1, first: 64, every: 10}
test_episodes: 100
