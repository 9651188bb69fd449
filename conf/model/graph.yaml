# @package _global_
# A network of any shape, which starts with no hidden node. It brings algo=neat, which grows it.
defaults:
  - override /algo: neat

model:
  kind: graph
  activation: tanh  # of the hidden nodes: tanh, relu, leaky_relu, sigmoid or linear
  recurrent: false  # whether links may lead backward, which gives it memory
  max_nodes: 32     # the most hidden nodes that it may gain,
  max_links: 192    # and the most links, counting the disabled ones
  init:
    distribution: normal
    scale: 1.0
    zero_biases: false
