# neurosnake's recipe. ga.yaml explains each value.
kind: genetic
name: rank
elite_share: 0
min_elites: 10
survivor_share: 0
newcomer_share: 0
parent_rank: 0.04
crossover:
  style: uniform
  best_pair: 0
  elite_pair: 1
mutation:
  kind: gaussian
  child_rate: 1.0
  gene_rate: 0.15
  sigma_min: 0.1
  sigma_max: 0.1
redraw_below: null
