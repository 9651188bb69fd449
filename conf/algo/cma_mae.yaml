# @package _global_
# CMA-MAE: several CMA-ES searches, each of which moves toward what improves the archive.
algo:
  kind: cma_mae
  name: cma_mae
  sigma: 0.5          # each search's first step size
  batch: 36           # individuals for each search
  separable: null     # learn only a step size for each parameter; null: if there are over 200
  learning_rate: 0.01 # how fast a cell's threshold rises; 0: seek fitness alone; 1: CMA-ME

target_score: null  # one good player doesn't fill an archive
