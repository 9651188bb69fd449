"""Search strategies and fitness. strategy.py says what a strategy is; read ga.py first."""

from flappy.evolution.strategy import ALGORITHMS, Algorithm, Search, Strategy
from flappy.parsing.kinds import import_every_file

__all__ = ["ALGORITHMS", "Algorithm", "Search", "Strategy"]

import_every_file(__name__)
