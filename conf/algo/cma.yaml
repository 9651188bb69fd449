# CMA-ES: one Gaussian, which learns the parameters that should change together.
kind: cma
name: cma
sigma: 0.5     # the first step size
decay: 0       # the share by which the mean shrinks toward 0 in each generation
patience: 100  # generations without progress before it begins again; null: never
