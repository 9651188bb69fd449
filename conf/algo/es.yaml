# A separable natural evolution strategy: one Gaussian, with a step size for each parameter.
kind: snes
name: es
sigma: 0.5       # the first step size
mean_rate: 1.0   # how far the mean moves toward the better half
sigma_rate: 1.0  # how fast the step sizes adapt, as a multiple of the usual rate
patience: 10     # generations without progress before it begins again; null: never
