"""A fitness of your own: a bird that pays for every flap."""

import flappy


def calm(outcome: flappy.Outcome) -> object:
    return outcome.steps - 0.5 * outcome.counters["flaps"]


for fitness in ("progress", calm):
    config = flappy.configure(fitness=fitness, generations=30, target_score=None)
    result = flappy.evaluate(flappy.train(config), config, forensics=True)
    print(f"{result['counters']['flaps']:.0f} flaps a game, and {result['survival']:.0%} survive")
