# @package _global_
# 1,000 dinos, 1,000 generations and five-minute games: ten years, if played one after another.
defaults:
  - override /game: trex

model:
  hidden: [5]
population_size: 1000
generations: 1000
episodes: 1
target_score: null
