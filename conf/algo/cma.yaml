# CMA-ES: one Gaussian, which learns the parameters that should change together.
kind: cma
name: cma
sigma: 0.5     # the first step size
patience: 100  # generations without progress before it begins again; null: never
