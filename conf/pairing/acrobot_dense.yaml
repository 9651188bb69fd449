# @package _global_
# With 8 units, the acrobot takes about three steps longer.
model:
  hidden: [16]
