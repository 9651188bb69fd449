# @package _global_
# Copy the decisions in data=FILE, for any game with one key: add game=flappy_pixel, say.
data: ""  # to be named on the command line
population_size: 1000
generations: 1000
