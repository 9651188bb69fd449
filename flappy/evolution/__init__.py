"""Search strategies and fitness. ga.py is the one to read first; `algo.kind` names one of these."""

from flappy.evolution.cma import Cma
from flappy.evolution.ga import Genetic
from flappy.evolution.neat.algorithm import Neat
from flappy.evolution.own_code import OwnAlgorithm
from flappy.evolution.pgpe import Pgpe
from flappy.evolution.snes import Snes
from flappy.evolution.strategy import Algorithm, Search, Strategy

__all__ = ["ALGORITHMS", "Algorithm", "Search", "Strategy"]

ALGORITHMS: dict[str, type[Algorithm]] = {
    "genetic": Genetic,
    "snes": Snes,
    "pgpe": Pgpe,
    "cma": Cma,
    "neat": Neat,
    "own": OwnAlgorithm,
}
