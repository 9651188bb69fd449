"""Engines play a whole population to the end. `make_engine` picks the fastest that fits."""

import os
import time

import torch

from flappy.engines.base import Engine
from flappy.engines.fused import FusedEngine
from flappy.engines.fused_gpu import FusedGpuEngine
from flappy.engines.graphs import GraphEngine
from flappy.engines.tensor import TensorEngine
from flappy.errors import BadInput, Unsupported
from flappy.games.base import Game
from flappy.games.courses import Courses
from flappy.policies import Pilot, Policy, Population

# What `auto` may choose, fastest first. On cuda, "fused" and "graphs" belong in front once
# tests/test_gpu.py has passed on a real GPU.
AUTOMATIC = {"cpu": ("fused", "tensor"), "cuda": ("tensor",)}

_FEWEST_FOR_A_GPU = 256  # episodes at once; with fewer, not even a trial is worth its time
_TRIAL_STEPS, _TRIAL_COURSES = 16, 8
_TRIAL_EPISODES = {"cpu": 2**11, "cuda": 2**18}  # enough for each to reach its full speed


def make_engine(
    game: Game,
    policy: Policy,
    engine: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    episodes: int = 1,
) -> Engine:
    """An engine for policies like this one, and so many episodes at once, ready compiled."""
    on_gpu = device == "cuda" or engine == "graphs"
    if on_gpu and not torch.cuda.is_available():
        wanted = "device=cuda" if device == "cuda" else "engine=graphs"
        raise BadInput(f"{wanted}, but PyTorch finds no CUDA GPU here")
    if on_gpu and device == "cpu":
        raise BadInput("engine=graphs needs device=cuda")
    if isinstance(policy, Pilot) and policy.name not in game.pilots:
        known = ", ".join(game.pilots) or "no pilots"
        raise BadInput(f"unknown pilot {policy.name}; {game.name} has {known}")
    threads = threads or available_cores()
    torch.set_num_threads(threads)

    first = _first_that_fits(game, policy, engine, "cuda" if on_gpu else "cpu", threads)
    open_choice = device == "auto" and not on_gpu and engine in ("auto", *AUTOMATIC["cuda"])
    worth_a_trial = isinstance(policy, Population) and episodes >= _FEWEST_FOR_A_GPU
    if not (open_choice and worth_a_trial and torch.cuda.is_available()):
        return first
    try:
        gpu = _first_that_fits(game, policy, engine, "cuda", threads)
        gpu_speed = _speed(gpu, policy, episodes)
    except RuntimeError:  # a game that was written for the CPU, or a GPU that is full
        return first
    return gpu if gpu_speed > _speed(first, policy, episodes) else first


def _first_that_fits(game: Game, policy: Policy, wanted: str, place: str, threads: int) -> Engine:
    device = torch.device(place)
    for name in AUTOMATIC[place] if wanted == "auto" else [wanted]:
        engine: Engine
        if name == "fused":
            engine = FusedEngine(game, threads) if place == "cpu" else FusedGpuEngine(game, device)
        else:
            engine = (GraphEngine if name == "graphs" else TensorEngine)(game, device, threads)
        try:
            engine.play(policy[:1], Courses.test(1), max_steps=1)
            return engine
        except Unsupported as reason:
            why = reason
    raise BadInput(f"engine={name} doesn't fit: {why}" + "; use engine=tensor" * (name != "tensor"))


def _speed(engine: Engine, policy: Policy, episodes: int) -> float:
    """Live steps a second in a short trial at the job's size, the second time."""
    players = min(episodes, _TRIAL_EPISODES[engine.device.type]) // _TRIAL_COURSES
    copies, courses = policy[torch.zeros(players, dtype=torch.int64)], Courses.test(_TRIAL_COURSES)
    for _ in range(2):
        began = time.perf_counter()
        steps = int(engine.play(copies, courses, _TRIAL_STEPS).steps.sum())
    return steps / (time.perf_counter() - began)


def available_cores() -> int:
    """This process's share of them, under torchrun."""
    known = hasattr(os, "sched_getaffinity")  # not on macOS
    cores = len(os.sched_getaffinity(0)) if known else os.cpu_count() or 1
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
