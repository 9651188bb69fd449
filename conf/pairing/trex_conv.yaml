# @package _global_
# The conv network on T-Rex. It must learn the speed from two pictures, so its weights have to
# change together, which CMA-ES finds out.
defaults:
  - override /algo: cma

game:
  observation: view

algo: {patience: 64}  # a search often settles on jumping too late at top speed
population_size: 128
episodes: 2
generations: 1152
target_score: 5200  # of 5,238, which is about 98% of the courses survived
validation_episodes: 1024
validation: {candidates: 1, first: 256, every: 16}
