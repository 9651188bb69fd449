# @package _global_
model:
  hidden: [8, 8]
  activation: relu
