# pgpe with small and ever shorter steps, for scores that are mostly luck.
defaults: [pgpe]
name: pgpe_noisy
sigma: 0.1
sigma_rate: 0
mean_rate: 0.04
half_life: 400
patience: null
