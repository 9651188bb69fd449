# @package _global_
model:
  hidden: [10, 10]
