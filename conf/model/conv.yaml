# @package _global_
game:
  observation: frame  # conf/pairing/ chooses view for most of our games

model:
  kind: conv
  filters: [4]  # a count for each conv layer
  kernel_size: 3
  stride: 1     # how many cells apart a filter's windows are
  hidden: []    # dense layers between the last conv layer and the output
  activation: relu
  init:
    distribution: normal
    scale: 0.3
    zero_biases: true
