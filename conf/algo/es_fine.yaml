# es with smaller steps. es.yaml explains each value.
defaults: [es]
name: es_fine
sigma: 0.3
