# es with long strides, for scores that are mostly luck. es.yaml explains each value.
defaults: [es]
name: es_noisy
sigma: 0.3
mean_rate: 2.5
patience: null
