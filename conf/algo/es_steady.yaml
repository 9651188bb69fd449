# es for long runs against opponents who change. es.yaml explains each value.
defaults: [es]
name: es_steady
sigma: 0.3
patience: null
