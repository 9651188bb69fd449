# cma with smaller first steps, and more patience. cma.yaml explains each value.
defaults: [cma]
name: cma_fine
sigma: 0.3
patience: 200
