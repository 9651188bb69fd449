"""Let CMA-ES, from the `cma` package, search with our engine: pip install cma"""

import cma

import flappy

config = flappy.configure(game="flappy_trees", model={"hidden": []}, max_steps=2000)
arena = flappy.Arena(config)
search = cma.CMAEvolutionStrategy(
    [0.0] * arena.size, 1.0, {"popsize": 64, "seed": 1, "verbose": -9}
)
for _ in range(40):
    genomes = search.ask()
    search.tell(genomes, (-arena.fitness(genomes)).tolist())  # cma minimises

print(flappy.evaluate(arena.module(search.mean), config))
