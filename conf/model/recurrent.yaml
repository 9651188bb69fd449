# A network with memory: its hidden units also see their own last values.
kind: recurrent
cell: elman  # elman; or gru, which has three times the weights and can keep a value for longer
hidden: [4]  # a width for each recurrent layer
init:
  distribution: normal
  scale: 0.3
  zero_biases: true
