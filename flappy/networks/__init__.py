"""Networks in which every individual has its own weights.

network.py says what every kind of network does. A kind is a file, or a folder, with its settings,
its batched module and its plain module; `model.kind` names one of `MODELS`.
"""

from flappy.networks.dense import Conv, Dense
from flappy.networks.graph.graph import Graph
from flappy.networks.network import Model, Network
from flappy.networks.own_module import OwnModel
from flappy.networks.policies import Actions, Pilot, Players, Policy, Population, expressed
from flappy.networks.recurrent import Recurrent

__all__ = [
    "MODELS", "Actions", "Model", "Network", "Pilot", "Players", "Policy", "Population", "expressed"
]  # fmt: skip

MODELS: dict[str, type[Model]] = {
    "dense": Dense,
    "conv": Conv,
    "recurrent": Recurrent,
    "graph": Graph,
    "own": OwnModel,
}
