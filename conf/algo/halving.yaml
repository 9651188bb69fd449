# After Dewep/T-Rex-s-neural-network; the mutation's rates and size are ours. ga.yaml explains each
# value.
kind: genetic
name: halving
elite_share: 0
min_elites: 1
survivor_share: 0.5
newcomer_share: 0
parent_rank: null
crossover:
  style: average
  best_pair: 0
  elite_pair: 0.8
mutation:
  kind: gaussian
  child_rate: 0.5
  gene_rate: 0.2
  sigma_min: 0.03
  sigma_max: 10.0
redraw_below: null
