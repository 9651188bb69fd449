"""Networks in which every individual has its own weights.

network.py says what a kind of network is. Each kind is one file, or one folder, that holds all its
forms: its genome, its batched module, its plain module and its drawing. Read dense.py first.
"""

from flappy.networks.network import MODELS, Model, Network
from flappy.networks.policies import (
    Actions,
    Matches,
    Opponent,
    Pilot,
    Players,
    Policy,
    Population,
    expressed,
)
from flappy.parsing.kinds import import_every_file

__all__ = [
    "MODELS", "Actions", "Matches", "Model", "Network", "Opponent", "Pilot", "Players", "Policy",
    "Population", "expressed",
]  # fmt: skip

import_every_file(__name__)
