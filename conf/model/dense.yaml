kind: dense
hidden: [8]       # a width for each hidden layer
activation: tanh  # tanh, relu, leaky_relu, sigmoid or linear
init:
  distribution: normal  # N(0, scale²), or uniform: U(-scale, scale)
  scale: 0.3
  zero_biases: true
