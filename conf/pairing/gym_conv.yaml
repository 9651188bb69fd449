# @package _global_
# Pictures give more parameters than CMA-ES can take.
defaults:
  - override /algo: pgpe

model:
  stride: 2
  init: {scale: 0.02}

algo: {sigma: 0.02, mean_rate: 0.01}
