"""Does crossover help? Ten seeds each way, with the same number of steps."""

import flappy

job: dict = {"game": "flappy_pixel", "max_steps": 1000, "population_size": 48, "episodes": 2}
job |= {"max_live_steps": 1_000_000, "target_score": None}  # the same budget for every run
job |= {"drills.kept": 0, "validation_episodes": 64, "gif_seconds": 0}  # quicker
for name, share in {"without": 0, "with": 1}.items():
    for seed in range(10):
        config = flappy.configure(**job, seed=seed, algo={"crossover.elite_pair": share})
        flappy.train(config, run=f"outputs/crossover/{name}/{seed}")
labels = {"crossover/with": "with crossover", "crossover/without": "mutation alone"}
print(flappy.compare("crossover", labels=labels))
flappy.curves("crossover", x="steps", labels=labels, output="crossover.pdf")
