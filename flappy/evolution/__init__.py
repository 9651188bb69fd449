"""Search strategies and fitness. `algo.kind` in a config names one of these."""

from flappy.evolution.base import Algorithm
from flappy.evolution.genetic import Genetic
from flappy.evolution.snes import Snes

ALGORITHMS: dict[str, type[Algorithm]] = {"genetic": Genetic, "snes": Snes}
