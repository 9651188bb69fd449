# @package _global_
# neurosnake's rules, and the training settings that suit them.
defaults:
  - override /algo: es_noisy

game:
  kind: snake
  name: snake
  default_max_steps: 1000000000  # hunger ends every game
  step_seconds: 0.1

  observation: lookahead  # lookahead, classic or frame
  board_size: 20
  hunger_limit: 150       # steps without food
  start: null             # [x, y]; null is the middle
  heading: [1, 0]

fitness: score
population_size: 128
episodes: 1
generations: 220
validation_episodes: 1024
validation: {candidates: 1, first: 128, every: 10}
