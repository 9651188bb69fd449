# @package _global_
# With larger first weights, a snake and all its mutants may only ever go round in circles.
model:
  init: {scale: 0.1}
