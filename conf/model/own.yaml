# A module of your own. model=NAME chooses this by itself for a file DIR/model/NAME.py.
kind: own
code: null
kwargs: {}  # for its constructor
init:       # the first weights, in place of the module's own
  distribution: normal
  scale: 0.3
  zero_biases: true
