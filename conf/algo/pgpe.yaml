# PGPE: it estimates the slope of fitness from mirrored pairs of genomes, and climbs it.
kind: pgpe
name: pgpe
sigma: 0.2        # the first step size of the samples
sigma_rate: 0.1   # how fast the step sizes adapt; 0: they stay
optimiser: adam   # adam, clipup or sgd
mean_rate: 0.05   # the optimiser's learning rate
half_life: null   # generations in which that rate halves; null: it stays
utility: ranks    # ranks, or standardised: fitness over its deviation
kept_share: 1.0   # the best share of the pairs, from which it learns
patience: 100     # generations without progress before it begins again; null: never
