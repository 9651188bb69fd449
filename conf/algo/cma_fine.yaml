# cma with smaller first steps, and more patience. cma.yaml explains each value.
defaults: [cma]
name: cma_fine
sigma: 0.3
decay: auto     # 0.03 for an environment that shows choices or small whole numbers, and else 0
patience: auto  # 50 for an environment that shows one choice, and else 200
