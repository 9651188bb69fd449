"""Engines play a whole population to the end. `make_engine` picks the fastest that fits."""

import os

import torch

from flappy.engines.base import Engine
from flappy.engines.fused import FusedEngine
from flappy.engines.tensor import TensorEngine
from flappy.errors import BadInput, Unsupported
from flappy.games.base import Game
from flappy.games.courses import Courses
from flappy.policies import Pilot, Policy


def make_engine(
    game: Game,
    policy: Policy,
    engine: str = "auto",
    device: str = "auto",
    threads: int | None = None,
) -> Engine:
    """An engine for policies like this one, with its kernels compiled."""
    if device == "cuda" and not torch.cuda.is_available():
        raise BadInput("device=cuda, but PyTorch finds no CUDA GPU here; use device=cpu")
    if device == "cuda" and engine == "fused":
        raise BadInput("engine=fused runs on the CPU, not on device=cuda; use engine=tensor")
    if isinstance(policy, Pilot) and policy.name not in game.pilots:
        known = ", ".join(game.pilots) or "no pilots"
        raise BadInput(f"unknown pilot {policy.name}; {game.name} has {known}")
    threads = threads or available_cores()
    torch.set_num_threads(threads)

    if engine != "tensor" and device != "cuda":
        try:
            fused = FusedEngine(game, threads)
            fused.play(policy, Courses.test(1), max_steps=1)
            return fused
        except Unsupported as reason:
            if isinstance(policy, Pilot):
                raise
            if engine == "fused":
                raise BadInput(f"engine=fused doesn't fit: {reason}; use engine=tensor") from None
    on_gpu = device != "cpu" and torch.cuda.is_available()
    return TensorEngine(game, torch.device("cuda" if on_gpu else "cpu"), threads)


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # not on macOS
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
