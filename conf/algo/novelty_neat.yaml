# @package _global_
# Novelty search with NEAT, as in its first paper. algo=novelty model=graph chooses this.
defaults: [neat]
algo:
  name: novelty
  novelty: 15
  species: {stagnation: 1000000}  # novelty falls as the archive fills, so no record would last
