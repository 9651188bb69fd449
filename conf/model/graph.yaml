# @package _global_
# A network of any shape, which starts small. It brings algo=neat, which grows it.
defaults:
  - override /algo: neat

model:
  kind: graph
  activation: tanh  # of a new node: one of those in docs/neat.md; or random, from these:
  activations: []   # the others that a node may have
  activate_outputs: false  # whether the outputs have one too, or are plain sums
  recurrent: false  # whether links may lead backward, which gives it memory
  max_nodes: 32     # the most hidden nodes that it may gain,
  max_links: 192    # and the most links, counting the disabled ones
  init:
    distribution: normal
    scale: 1.0
    zero_biases: false
  start:              # the first generation's graphs
    hidden: 0         # nodes, each linked from every input and to every output
    direct: true      # whether the inputs are then linked to the outputs too
    loops: false      # whether each node is linked to itself
    share: 1.0        # of those links, which a graph draws; it always has its biases
    one_input: false  # whether it keeps the links of one random input alone
    weight_mean: 0
    bias_mean: 0
    bias_scale: null  # in place of init.scale
