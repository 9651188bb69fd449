import compileall
import dataclasses
import functools
import gc
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import flappy as api
from flappy import cli
from flappy.compiler import compiled_game
from flappy.compiler.cpu import machine_code
from flappy.config import compose
from flappy.engines import function_game, make_engine
from flappy.games import registry
from flappy.networks import Population
from flappy.parsing.plain import flatten
from flappy.plugins import loading
from flappy.training.loop import Trainer

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers have a core each
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

gc.set_threshold(200_000)  # as the command does, since each pass visits all that torch has loaded

ROOT = Path(__file__).parents[1]
if "PYTEST_XDIST_WORKER" not in os.environ:  # or each process that a test starts may do it again
    compileall.compile_dir(ROOT / "flappy", quiet=2)
# The tests come back to the same games after far more others than a user does.
compiled_game._MOST_KEPT = machine_code._MOST_LOADED = compose._MOST_KEPT = 10_000

DATA = ROOT / "tests/data"
GAMES = ["flappy", "flappy_pixel", "flappy_trees"]
# A job that takes a few milliseconds a generation, and doesn't stop early.
SMALL = [
    "population_size=24",
    "episodes=3",
    "max_steps=150",
    "validation_episodes=80",
    "test_episodes=20",
    "target_score=null",
    "gif_seconds=0",
]

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@functools.cache
def config(*arguments):
    """From key=value words, each value in YAML."""
    pairs = (word.split("=", 1) for word in arguments)
    return api.configure(**{key: yaml.safe_load(value) for key, value in pairs})


@functools.cache
def champion(*arguments):
    training = Trainer(config(*arguments))
    for _ in training.generations():
        pass
    return Population(training.config.network, training.champion.genome[None])


def random_population(network, count, scale=0.5, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return Population(network, scale * torch.randn(count, network.size, generator=generator))


def perturbed(player, count, sigma, seed=0):
    noise = random_population(player.network, count, sigma, seed).genomes
    return Population(player.network, player.genomes + noise)


def load(path):
    return torch.load(path, weights_only=True)


def logged(run, tag):
    """Every (step, value) in the files themselves, with no purging by a reader."""
    files = sorted(Path(run).glob("events.out.tfevents.*"))
    events = [event for path in files for event in LegacyEventFileLoader(str(path)).Load()]
    return [(e.step, v.simple_value) for e in events for v in e.summary.value if v.tag == tag]


def ending(run):
    """What two runs that ended alike have in common."""
    last = load(run / "last.pt")
    tensors = {**load(run / "champion.pt")["state_dict"], **last["strategy"]}
    exact = [
        {k: v.numpy().tobytes() if torch.is_tensor(v) else v for k, v in flatten(part).items()}
        for part in (tensors, last["objective"])
    ]
    return (run / "history.csv").read_text(), *exact, last["validation"]


def start(*arguments, **options):
    """`flappy` in a process of its own."""
    command = [sys.executable, "-m", "flappy", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **{**pipes, **options})


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *words):
        assert self.status == 2, self
        assert len(self.err.splitlines()) == 1, self.err
        for word in words:
            assert str(word) in self.err


@pytest.fixture(autouse=True)
def only_our_games():
    ours = dict(registry.GAMES)
    yield
    function_game.MADE.clear()
    loading.ALLOWED.clear()
    loading.IMPORTED.clear()
    loading.MODEL_FILES.clear()
    registry.GAMES.clear()
    registry.GAMES.update(ours)


@pytest.fixture(autouse=True)
def a_shorter_judging(request, monkeypatch):
    """Each run of a user's game would take two seconds more. The judge's own tests have them."""
    if request.path.name != "test_judge.py":
        monkeypatch.setattr("flappy.engines.judge._THOROUGH", 15_000)
    if request.path.name != "test_judge.py" and request.path.parent.name != "compiler":
        monkeypatch.setattr("flappy.engines.judge.TRIED_STEPS", 8)


@pytest.fixture
def flappy(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = cli.run([os.fspath(a) if isinstance(a, Path) else str(a) for a in arguments])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def train(flappy, tmp_path):
    """Trains a small run in the named folder, and returns that."""

    def run(name, *arguments):
        imitates = any(word.startswith("data=") for word in arguments)
        small = [word for word in SMALL if not (imitates and word.startswith(("ep", "val")))]
        result = flappy("train", *small, "generations=4", *arguments, f"hydra.run.dir={name}")
        assert result.status == 0, result.err
        return tmp_path / name

    return run


def play(game, policy, engine, courses, max_steps, **where):
    where.setdefault("device", "cpu")
    outcome = make_engine(game, policy, engine, **where).play(policy, courses, max_steps)
    return outcome.map(torch.Tensor.cpu)


def agreement(a, b):
    return ((a.score == b.score) & (a.steps == b.steps) & (a.cause == b.cause)).double().mean()


def assert_equal(a, b):
    for x, y in zip(a.tensors(), b.tensors(), strict=True):
        assert torch.equal(x, y)


def assert_same_state(a, b):
    for field in dataclasses.fields(a):
        if torch.is_tensor(value := getattr(a, field.name)):
            assert torch.equal(value, getattr(b, field.name)), (a.time, field.name)


def tell(strategy, fitness):
    """As the loop does, for a strategy that needs no outcome."""
    strategy.tell(fitness, None)
    strategy.generation += 1
