# @package _global_
# Train on the pixel game until the champion provably survives every course.
defaults:
  - override /game: flappy_pixel

until_proved: true
generations: 5000
