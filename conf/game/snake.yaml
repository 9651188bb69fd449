# @package _global_
# neurosnake's rules, and the training settings that suit them.
defaults:
  - override /algo: pgpe_noisy

game:
  kind: snake
  name: snake
  default_max_steps: 1000000000  # hunger ends every game
  step_seconds: 0.1

  observation: auto       # lanes, lookahead, classic, frame or view; auto: lanes on an even board
  board_size: 20
  hunger_limit: 150       # steps without food
  start: null             # [x, y]; null is the middle
  heading: [1, 0]

  view_rows: 5     # the view is a picture around the head
  view_columns: 5
  past_frames: 0   # earlier views that the network sees too,
  steps_apart: 1   # this many steps apart

fitness: safe_food
population_size: 65
episodes: 1
generations: 704
validation_episodes: 1024
validation: {candidates: 1, first: 256, every: 64}
