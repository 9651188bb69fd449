# @package _global_
# The conv network on Snake: the cells around the head, in place of the whole board.
game:
  observation: view
model:
  filters: [8]
  hidden: [16]
  activation: tanh

generations: 900
validation: {first: 64, every: 20}
