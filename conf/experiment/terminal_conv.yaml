# @package _global_
# terminal_dense with the conv network.
defaults:
  - terminal_dense
  - override /model: conv
