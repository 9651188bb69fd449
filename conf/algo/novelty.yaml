# Novelty search: several CMA-ES searches, each of which moves toward what no one has done yet.
kind: emitters
name: novelty
novelty: 15      # a player's fitness is its mean distance to so many of the archive's elites
sigma: 0.5       # each search's first step size
batch: 30        # individuals for each search
separable: null  # learn only a step size for each parameter; null: if there are over 200
