import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from own_games import WALK, write_game

import flappy as api
from flappy.system.machine import default_threads
from flappy.system.torch_state import TorchState, standard_torch

PLAIN = {}  # by job: its results under torch's usual settings


@contextmanager
def in_float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "setting",
    [in_float64, torch.inference_mode, lambda: torch.autocast("cpu"), lambda: torch.device("meta")],
    ids=["float64", "inference mode", "autocast", "default device"],
)
@pytest.mark.parametrize("job", [{}, {"engine": "tensor", "algo": "es"}, {"game": "walk"}], ids=str)
def test_no_setting_of_torchs_changes_a_result(flappy, setting, job):
    write_game("walk", WALK)
    small = {"generations": 3, "max_steps": 60, "validation_episodes": 9, "population_size": 20}

    def results(run):
        settings = api.configure("mine", **job, **small, test_episodes=9, gif_seconds=0)
        module, arena = api.train(settings, run), api.Arena(settings)
        fitness = arena.fitness(np.linspace(-1, 1, 2 * arena.size).reshape(2, -1)).tolist()
        scores = api.evaluate(module, settings), api.evaluate(*api.load_champion(run))
        return Path(run, "history.csv").read_text(), scores, fitness

    with setting():
        before = TorchState.now()
        theirs = results("theirs")
        assert TorchState.now() == before
    if str(job) not in PLAIN:
        PLAIN[str(job)] = results("plain")
    assert theirs == PLAIN[str(job)]


def test_a_listener_and_the_caller_keep_their_own_settings(monkeypatch):
    before, heard = TorchState.now(), []
    settings = api.configure(
        generations=2, threads=before.threads + 1, engine="tensor", max_steps=9
    )
    api.evaluate(api.train(settings, listener=lambda _: heard.append(TorchState.now())), settings)
    assert {*heard, TorchState.now()} == {before}
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert default_threads() == 1


FORKING = """
import multiprocessing, gymnasium, torch, flappy, flappy.gym

torch.set_num_threads(2)
torch.nn.Linear(999, 999)(torch.ones(999, 999))
def config(**more):
    return flappy.configure(generations=2, max_steps=40, threads=2, **more)
arena = flappy.Arena(config())
arena.fitness(torch.zeros(999, 57))

def work(engine):
    flappy.train(config(engine=engine, population_size=2000, validation_episodes=9))
    return len(arena.fitness([[0.0] * 57] * 999))

with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(work, ["fused", "tensor"]))
dinos = gymnasium.vector.AsyncVectorEnv([lambda: gymnasium.make("flappy/Trex-v0")], context="fork")
dinos.reset()
print(dinos.step([0])[0].shape)
dinos.close()
"""


def test_a_forked_child_trains_and_plays():
    out = subprocess.check_output([sys.executable, "-c", FORKING], text=True, timeout=100)
    assert out.splitlines() == ["[999, 999]", "(1, 5)"]


def test_a_gpu_multiplies_in_float32():
    with standard_torch():
        assert not (torch.backends.cudnn.allow_tf32 or torch.backends.cuda.matmul.allow_tf32)
    assert torch.backends.cudnn.allow_tf32  # torch's default
