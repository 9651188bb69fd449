# @package _global_
# Novelty search with NEAT, as in its first paper. algo=novelty model=graph chooses this.
defaults: [neat]
algo:
  name: novelty
  novelty: 15
