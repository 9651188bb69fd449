import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from conftest import random_population
from graph_reference import random_graph
from torch import nn

import flappy as api
from flappy.engines import make_engine
from flappy.games import ALIVE, Courses
from flappy.networks import Players, Population


def opened(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


@pytest.mark.parametrize(
    "settings",
    [
        {"game": "snake", "game.board_size": 6},
        {"model": "conv"},
        {"game.observation": "frame"},
        {"model": "recurrent", "model.cell": "gru", "model.hidden": [3, 2]},
        {"algo": "neat", "model.activation": "relu"},
        {"algo": "neat", "game": "pendulum", "model.recurrent": True},
        {"model": nn.Sequential(nn.Linear(5, 4), nn.GELU(), nn.Linear(4, 1)), "senses.hide": ["y"]},
    ],
    ids=str,
)
def test_onnxruntime_decides_as_the_champion_on_10_000_real_observations(flappy, settings):
    settings = api.configure(**settings)
    game, network, courses = settings.game, settings.network, Courses.test(1100)
    player = random_population(network, 1, seed=1)
    if settings.model.kind == "graph":
        player = Population(network, network.genome(random_graph(network, 5))[None])
    api.export(settings.module(player.genomes[0]), settings, output="a.onnx")
    session, players, compared = opened("a.onnx"), Players(player, len(courses)), 0
    memory = {i.name: np.zeros((len(courses), i.shape[1]), "f") for i in session.get_inputs()[1:]}
    for state, *_ in make_engine(game, player, "tensor").trace(player, courses, 50, every=1):
        seen = game.observe(state)
        logits, *new = session.run(None, {"observations": seen[0].numpy(), **memory})
        memory, theirs, ours = (
            dict(zip(memory, new, strict=True)),
            torch.tensor(logits)[None],
            players(seen),
        )
        assert torch.allclose(theirs, ours, atol=1e-4)
        assert torch.allclose(game.act(state, theirs), game.act(state, ours), atol=1e-4)
        if (compared := compared + int((state.cause == ALIVE).sum())) >= 10_000:
            return
    pytest.fail(f"only {compared} observations")


def test_the_command_exports_an_environments_champion_with_its_scale(flappy, train):
    run = train("run", "game=gym", "game.id=Pendulum-v1", "max_steps=9", "population_size=6")
    assert (
        "observations: float32 [N, 3]"
        in flappy("export", run, "--to", "onnx", "--output", "a.onnx").out
    )
    seen = gymnasium.make("Pendulum-v1").reset(seed=0)[0][None]
    (logits,) = opened("a.onnx").run(None, {"observations": seen})
    assert logits == pytest.approx(api.load_champion(run)[0](seen).detach().numpy(), abs=1e-5)
    assert b"/flappy/" not in (run.parent / "a.onnx").read_bytes()
    (run.parent / "mine.onnx").write_text("someone's model")
    flappy("export", run, "--to", "onnx", "--output", "mine.onnx").refused("exists")
