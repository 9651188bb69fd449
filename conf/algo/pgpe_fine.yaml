# pgpe with small steps, for networks with many inputs. pgpe.yaml explains each value.
defaults: [pgpe]
name: pgpe_fine
sigma: 0.02
mean_rate: 0.01
