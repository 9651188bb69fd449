# The terminal game's published recipe. ga.yaml explains each value.
kind: genetic
name: truncation
elite_share: 0.25
min_elites: 1
survivor_share: 0
newcomer_share: 0
parent_rank: null
crossover:
  style: uniform
  best_pair: 0
  elite_pair: 0
mutation:
  kind: gaussian
  child_rate: 0.3
  gene_rate: 1.0
  sigma_min: 0.1
  sigma_max: 0.1
redraw_below: null
