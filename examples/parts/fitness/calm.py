"""flappy train --config-dir examples/parts fitness=calm"""

from torch import Tensor

import flappy


def calm(outcome: flappy.Outcome) -> Tensor:
    return outcome.steps - 0.5 * outcome.counters["flaps"]
