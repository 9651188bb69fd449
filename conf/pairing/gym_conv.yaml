# @package _global_
# Pictures give more parameters than CMA-ES can take.
defaults:
  - override /algo: pgpe_fine

model:
  stride: 2
  init: {scale: 0.02}
