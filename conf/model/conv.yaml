# @package _global_
game:
  observation: frame

model:
  kind: conv
  filters: [4]  # a count for each conv layer
  kernel_size: 3
  hidden: []    # dense layers between the last conv layer and the output
  activation: relu
  init:
    distribution: normal
    scale: 0.3
    zero_biases: true
