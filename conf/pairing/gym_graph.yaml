# @package _global_
# Species need a larger population than the environments' usual one.
population_size: 100
validation: {every: 4}
