# Augmented random search, as a setting of pgpe. pgpe.yaml explains each value.
defaults: [pgpe]
name: ars
sigma: 0.1
sigma_rate: 0
optimiser: sgd
mean_rate: 0.1
utility: standardised
kept_share: 0.5
