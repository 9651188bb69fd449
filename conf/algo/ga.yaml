# Our default. Each child draws its own mutation size, so some explore while others refine.
kind: genetic
name: ga
elite_share: 0.05     # kept unchanged,
min_elites: 1         # and at least this many
survivor_share: 0     # a larger top share that also stays and breeds, but may mutate
newcomer_share: 0.25  # drawn anew, as a way out of dead ends; the rest are the elites' children
parent_rank: null     # a share: parents come from any rank, exponentially, with this mean
crossover:
  style: uniform   # uniform, average or biases
  best_pair: 0     # the share of children bred from the best and the second best
  elite_pair: 0    # the share bred from two random parents; the rest are clones of one
mutation:
  kind: gaussian
  child_rate: 1.0
  gene_rate: 0.1
  sigma_min: 0.3
  sigma_max: 10.0
redraw_below: null  # draw the population anew until some fitness has reached this
