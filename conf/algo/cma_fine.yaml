# cma with smaller first steps, and more patience. cma.yaml explains each value.
defaults: [cma]
name: cma_fine
sigma: 0.3
decay: auto  # 0.03 for an environment whose observations are choices, and else 0
patience: 200
