# @package _global_
# For benchmarks/diversity.py, which has the game.
game: {kind: sphere, name: sphere, default_max_steps: 1, step_seconds: 1}
archive: {measures: [a, b], ranges: [[-256, 256], [-256, 256]], floor: 0}
population_size: 540
episodes: 1
validation_episodes: 1
test_episodes: 1
validation: {candidates: 1, first: 1, every: 64}
