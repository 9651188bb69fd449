# @package _global_
# A flappy.Function, and training settings that suit most of them.
game:
  kind: function
  code: null   # the function's name, if --game-module makes several
  timeout: 30  # seconds for one call, after which it counts as hanging

  name: auto  # these four are the Function's own
  inputs: auto
  outputs: auto
  together: auto
  default_max_steps: 1000000  # with together=True: the most calls of one network in a game
  step_seconds: 1/30

fitness: score
population_size: 100
episodes: 1
generations: 100
validation_episodes: 16
test_episodes: auto
test_steps: null
validation: {candidates: 1, first: 4, every: 4}
