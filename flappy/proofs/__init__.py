"""Proofs that a player survives every course, for any game whose state is whole numbers.

1. choices.py traces the game's step with each draw, and each near tie, as a free choice.
2. machine.py keeps what a death depends on, and compiles that to run states of our own choosing.
3. clock.py finds the period with which the rules read the time.
4. starts.py lists the first states, and search.py visits all that follow from them.
5. prover.py turns that into a verdict, and plays a killing course before it reports one.
"""

from flappy.proofs.prover import Proof, prove

__all__ = ["Proof", "prove"]
