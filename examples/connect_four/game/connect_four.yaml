# @package _global_
game:
  kind: connect_four  # the name that connect_four.py registers
  name: connect_four
  default_max_steps: 42
  step_seconds: 0.5

  opening: 6  # chance makes up to this many of the first moves

generations: 200
