"""Networks in which every individual has its own weights.

network.py says what every kind of network does. A kind is a file, or a folder, with its settings,
its batched module and its plain module; `model.kind` names one of `MODELS`.
"""

from flappy.models.dense import Conv, Dense
from flappy.models.graph.network import Graph
from flappy.models.network import Model, Network
from flappy.models.own import OwnModel
from flappy.models.policies import Actions, Pilot, Players, Policy, Population, expressed
from flappy.models.recurrent import Recurrent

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
