"""The tensor engine with each step as a CUDA graph: one launch in place of hundreds."""

from collections.abc import Callable
from dataclasses import replace

import torch

from flappy.checks.errors import Unsupported
from flappy.engines.tensor import Decider, Stepper, TensorEngine
from flappy.games import State
from flappy.games.originals import flag_holds
from flappy.models import Policy, Population


class GraphEngine(TensorEngine):
    name = "graphs"

    def _stepper(self, policy: Policy, decider: Decider, first: State) -> Stepper:
        if not flag_holds(self.game, "timeless"):
            raise Unsupported(f"{self.game.name} is not marked `timeless`, so a step is no graph")
        if not isinstance(policy, Population):
            raise Unsupported("a graph plays only networks")
        self._graph: tuple = ()  # free the last one's memory before another is captured
        # A graph reads and writes the same memory each time.
        fixed, (choose, memory) = first.map(torch.clone), decider

        def step_in_place() -> None:
            for name, value in self.game.step(fixed, choose(fixed)).tensors().items():
                getattr(fixed, name).copy_(value)

        remembered = memory.clone()
        self.game.step(fixed, choose(fixed))  # puts the game's tables on the device beforehand
        self._graph = (capture(step_in_place), step_in_place)  # which holds the graph's weights
        memory.copy_(remembered)

        def advance(state: State, steps: int) -> State:
            for _ in range(steps):
                self._graph[0]()
            return replace(fixed, time=state.time + steps)

        return advance


def capture(work: Callable[[], None]) -> Callable[[], None]:
    """Record the kernels that `work` launches, without running them."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        work()
    return graph.replay
