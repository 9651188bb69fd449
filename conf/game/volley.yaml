# @package _global_
# The rules of David Ha's slimevolleygym, and the training settings that suit them.
defaults:
  - override /algo: es_fine

game:
  kind: volley
  name: volley
  default_max_steps: 3000
  step_seconds: 1/30  # for showing it; the physics keeps its own

  lives: 5

# A slime that watches its opponent learns its own kind's habits, and is lost against a stranger.
senses: {ignore: [other]}
self_play: {opponents: 2, hall_share: 0.25}
fitness: lead_rate
normalise: false
population_size: 384
episodes: 4
training_steps: 1000
generations: 2500
validation: {candidates: 1, first: 32}
