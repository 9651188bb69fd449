import numpy as np


class Climber:
    def __init__(self, search):
        self.best, self.count = np.zeros(search.size), search.population_size

    def ask(self):
        self.genomes = self.best + np.random.randn(self.count, len(self.best))
        return self.genomes

    def tell(self, fitness):
        self.best = self.genomes[fitness.argmax()]
