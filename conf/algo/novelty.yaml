# Novelty search: a GA that selects for what no one has done yet. ga.yaml explains its values.
defaults: [ga]
name: novelty
novelty: 15  # a player's fitness is its mean distance to so many of the nearest earlier behaviours
newcomer_share: 0
mutation: {sigma_min: 0.02, sigma_max: 1.0}
