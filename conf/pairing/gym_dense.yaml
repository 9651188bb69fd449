# @package _global_
# A linear policy, which learns most environments in the fewest steps.
model:
  hidden: []
  init: {scale: 0}
