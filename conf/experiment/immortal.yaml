# @package _global_
# Train on the pixel game until the champion provably survives every course.
defaults:
  - override /game: flappy_pixel

until_proved: true
generations: 5000
restart_every: 120         # a line that has no proof by then seldom gets one soon
training_steps: 2000       # 26 pipes; the drills find the rare deaths
validation_episodes: 1024  # the proof is what ends the run
