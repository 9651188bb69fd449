# @package _global_
# NEAT on the double pole. Without the speeds, it needs model.recurrent=true.
population_size: 150
generations: 2000
