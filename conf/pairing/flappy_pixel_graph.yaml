# @package _global_
# NEAT on flappy_pixel. Its networks keep growing, and so slow down, while they hunt rare deaths.
training_steps: 1500
validation_episodes: 4096
generations: 300
episodes: 2
drills: {tries: 256}
