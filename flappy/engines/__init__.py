"""Engines play a whole population to the end. `make_engine` picks the fastest that fits."""

from contextlib import suppress

import torch

from flappy.engines.automatic import AutomaticEngine
from flappy.engines.engine import Engine, Segment, plays_users_code
from flappy.engines.fused import FusedEngine
from flappy.engines.fused_gpu import FusedGpuEngine
from flappy.engines.python_game import PythonGame
from flappy.engines.tensor import TensorEngine
from flappy.errors import BadInput, Unsupported
from flappy.games import Courses, Game
from flappy.games.interfaces import pilots
from flappy.networks import Pilot, Policy, Population
from flappy.system.machine import default_threads

__all__ = ["Engine", "PythonGame", "Segment", "make_engine"]

FLOATS_FOR_A_GPU = 2**20  # in one step of the networks; less would leave a GPU waiting for Python


def make_engine(
    game: Game,
    policy: Policy,
    engine: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    episodes: int = 1,
    quiet: bool = False,
) -> Engine:
    """Choose and compile an engine for policies like this one, and so many episodes at once.

    `device=auto` follows a fixed rule, so that a seed always gives the same run: the CPU if its
    fused engine fits, if the job is small, or if it has a user's code, which may have been written
    for the CPU; and otherwise the GPU. Unless it is `quiet`, it says why `engine=auto` has had to
    take the tensor engine.
    """
    on_gpu = device == "cuda"
    if on_gpu and not torch.cuda.is_available():
        raise BadInput("device=cuda, but PyTorch finds no CUDA GPU here")
    if isinstance(policy, Pilot) and policy.name not in pilots(game):
        known = ", ".join(pilots(game)) or "no pilots"
        raise BadInput(f"unknown pilot {policy.name}; {game.name} has {known}")
    threads = threads or default_threads()
    if isinstance(game, PythonGame):
        own = game.engine_type()
        if on_gpu or engine not in ("auto", own.name):
            wanted = "device=cuda" if on_gpu else f"engine={engine}"
            raise BadInput(f"{wanted} doesn't fit: it plays on the {own.name} engine, on the CPU")
        return own(game, threads, quiet)
    if engine == "gym":
        raise BadInput("engine=gym is for game=gym")

    chosen = _ready(game, policy, engine, "cuda" if on_gpu else "cpu", threads, quiet)
    floats = episodes * policy.network.working_floats if isinstance(policy, Population) else 0
    open_choice = device == "auto" and chosen.name == "tensor" and torch.cuda.is_available()
    if open_choice and floats >= FLOATS_FOR_A_GPU and not plays_users_code(game, policy):
        with suppress(RuntimeError):  # the GPU may be full, or broken
            return _ready(game, policy, "tensor", "cuda", threads, quiet)
    return chosen


def _ready(game: Game, policy: Policy, name: str, place: str, threads: int, quiet: bool) -> Engine:
    """The engine, after one step of play, for which it compiles what it needs."""
    device = torch.device(place)
    engine: Engine = TensorEngine(game, device, threads)
    if name in ("fused", "auto"):
        fused = FusedGpuEngine(game, device) if place == "cuda" else FusedEngine(game, threads)
        engine = AutomaticEngine(fused, engine, quiet) if name == "auto" else fused
    try:
        engine.play(policy[:1], Courses.test(1), max_steps=1)
    except Unsupported as reason:
        other = "; or use engine=tensor" if name == "fused" else ""
        raise BadInput(f"engine={name} doesn't fit: {reason}{other}") from None
    return engine
