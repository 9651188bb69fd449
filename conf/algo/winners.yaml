# ssusnic's recipe. Of ten birds: four winners, one child of the best two, three of random
# winners, and two clones. ga.yaml explains each value.
kind: genetic
name: winners
elite_share: 0.4
min_elites: 1
survivor_share: 0
newcomer_share: 0
parent_rank: null
crossover:
  style: biases
  best_pair: 0.1667
  elite_pair: 0.5
mutation:
  kind: scale
  gene_rate: 0.2
redraw_below: 0
