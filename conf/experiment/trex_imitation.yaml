# @package _global_
# Dewep/T-Rex-s-neural-network: 5-5-1 networks that copy the decisions in data=FILE.
defaults:
  - imitation
  - override /algo: halving
  - override /game: trex
  - override /model: dense

model:
  hidden: [5]
  activation: sigmoid
  init: {distribution: normal, scale: 3, zero_biases: false}
restart_every: 250  # averaging soon makes everyone alike; the best of four tries is kept
