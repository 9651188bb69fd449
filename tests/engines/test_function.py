"""`flappy.Function`, as users write one."""

import os
import random
import sys
import time
from pathlib import Path
from random import uniform

import numpy as np
import onnxruntime
import pygame
import pytest
import torch
from conftest import ending, load, logged

import flappy as api
from flappy.engines import function_game
from flappy.errors import Notice
from flappy.plugins import labels
from flappy.workers import pool

pytestmark = [
    pytest.mark.filterwarnings("error::flappy.errors.Notice"),
    pytest.mark.usefixtures("flappy"),
]


@pytest.fixture(autouse=True)
def workers_are_kept(monkeypatch):
    """Between a test's calls, since each would take a quarter of a second to start."""
    with pool.closing_workers(), monkeypatch.context() as patch:
        take = pool._take_idle
        patch.setattr(pool, "_take_idle", lambda wanted, *most: take(wanted, *most) if most else [])
        yield


def configure(play, inputs=2, outputs=1, together=False, **settings):
    small = {"population_size": 12, "generations": 3, "threads": 1}
    return api.configure(game=api.Function(play, inputs, outputs, together), **small | settings)


def guessing():
    """A new function, which no worker could import, as in a notebook."""

    def guess(network):
        x, y = uniform(-1, 1), np.random.uniform(-1, 1)
        miss = abs(network([x, y])[0] - (x - y) / 2) + abs(network((y, 0))[0] - y / 2)
        return -miss, {"x": x, "torch": "torch" in sys.modules}

    return guess


def test_it_learns_resumes_and_has_every_command(flappy):
    job = {"algo": "cma", "model.hidden": [], "episodes": 2, "generations": 40}
    champion = api.train(config := configure(guessing(), **job), "whole")
    api.train(configure(guessing(), **job | {"generations": 9, "threads": 2}), "parts")
    api.resume("parts", generations=40)
    assert ending(Path("parts")) == ending(Path("whole")) and logged("whole", "return/mean")

    test = api.evaluate(champion, config, forensics=True)
    assert -0.05 < test["mean"] < test["max"] and test["counters"]["torch"] == 0
    assert api.compare("whole", episodes=100).rows[0].score == pytest.approx(test["mean"])
    assert api.draw("whole").axes and "guess returned" in repr(api.replay("whole"))
    api.export("whole", "a.onnx")
    (logits,) = onnxruntime.InferenceSession("a.onnx").run(
        None, {"observations": np.float32([[1, -1]])}
    )
    assert logits[0].tolist() == pytest.approx(api.network("whole")([1, -1]), abs=1e-5)


def test_the_command_line_plays_a_files_function(flappy, monkeypatch):
    Path("helper.py").write_text("TARGET = 0.5")
    Path("mine.py").write_text(
        "import flappy, helper\n"
        "def near(network): return -abs(network([1])[0] - helper.TARGET)\n"
        "game = flappy.Function(near, 1, 1)"
    )
    function_game.MADE.clear()
    file = ["--game-module", "mine.py"]
    result = flappy("train", *file, "generations=2", "hydra.run.dir=run")
    assert "--game-module mine.py" in result.out and not result.err
    assert "near returned" in flappy("replay", "run", *file).out
    for command in (
        "evaluate run",
        "compare run",
        "train game=function resume=run generations=3",
        "train init_from=run generations=1",
    ):
        assert flappy(*command.split(), *file).status == 0, command
    flappy("train", *file, "game=function", "max_steps=5").refused("ends its own games")
    monkeypatch.setattr(labels, "_BY_LABEL", {})
    monkeypatch.setattr(labels, "_BY_NAME", {})
    flappy("evaluate", "run").refused("your Function near", "--game-module")
    assert flappy("draw", "run", "--output", "a.png").status == 0


@pytest.mark.parametrize(
    "job",
    [{}, {"model.hidden": [30, 9]}, {"model": "recurrent"},
     {"model": "recurrent", "model.cell": "gru"},
     {"algo": "neat", "model.start.hidden": 3, "model.recurrent": True, "model.start.loops": True},
     {"model": "conv", "inputs": (2, 6, 6)}, {"inputs": (3, 2)},
     {"model": lambda shape, outputs: torch.nn.Linear(shape[0], outputs)}],
)  # fmt: skip
def test_the_network_is_the_module_for_a_list_an_array_and_a_batch(job):
    config = configure(abs, **{"inputs": 3, "outputs": 2} | job)
    genome = config.network.with_weights(torch.randn(1, config.network.size) / 2)[0]
    module, rows = config.module(genome), torch.randn(2, 3, *config.network.input_shape)
    memory, expected = None, []
    for batch in rows.view(2, 3, *config.network.one_input):
        logits, memory = module(batch, memory) if config.network.memory else (module(batch), None)
        expected.append(logits.detach().numpy())
    network = api.network(module, config)
    for form in (torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.clone):
        network.reset()
        np.testing.assert_allclose([network(form(batch)) for batch in rows], expected, atol=1e-5)
        network.reset()
        alone = [network(form(batch[0])) for batch in rows]
        assert {type(alone[0]), type(alone[0][0])} == {list, float}
        np.testing.assert_allclose(alone, np.array(expected)[:, 0], atol=1e-5)


def test_together_it_is_called_once_a_generation_in_this_process():
    calls = []

    def everyone(networks):
        calls.append((os.getpid(), len(networks), random.random()))
        return [-abs(network([1, calls[-1][2]])[0] - 2) for network in networks]

    before = random.getstate()
    champion = api.train(config := configure(everyone, together=True, generations=20))
    assert {call[:2] for call in calls} == {(os.getpid(), 12)} and len(set(calls)) == len(
        calls
    ) == 20
    assert api.evaluate(champion, config)["mean"] > -0.5 and random.getstate() == before
    for run, generations in (("whole", 6), ("parts", 2)):
        api.train(api.configure(game=config.game.function, algo="es", generations=generations), run)
    api.resume("parts", generations=6)
    assert ending(Path("parts")) == ending(Path("whole"))


def test_pygames_objects_reach_the_workers():
    pygame.display.init(), pygame.font.init()
    window, sprite, clock = (
        pygame.display.set_mode((9, 7)),
        pygame.Surface((4, 4)),
        pygame.time.Clock(),
    )
    sprite.fill("red", (0, 0, 3, 1)), sprite.set_colorkey("black")
    glass, font = pygame.Surface((2, 2), pygame.SRCALPHA), pygame.font.Font(None, 9)
    glass.set_at((1, 1), (1, 2, 3, 200))
    mask, main = pygame.mask.from_surface(glass), os.getpid()

    def draw(network):
        window.fill("blue"), window.blit(sprite, (0, 0)), font.render("a", 1, "red"), clock.tick()
        pygame.event.get(), pygame.display.flip(), pygame.surfarray.array3d(window)
        facts = [
            window.get_at((2, 0)).r,
            window.get_at((2, 2)).b,
            glass.get_at((1, 1)).a,
            mask.count(),
        ]
        return sum(facts) + pygame.mask.from_surface(sprite).count() + 1000 * (os.getpid() != main)

    config = configure(draw)
    try:
        assert (
            api.evaluate(config.module(torch.zeros(33)), config)["mean"]
            == 255 + 255 + 200 + 1 + 3 + 1000
        )
    finally:
        pygame.quit()


def test_what_a_call_leaves_behind_does_not_reach_the_next():
    lives = []

    def greedy(network):
        lives.append(1)
        return len(lives)

    with pytest.warns(Notice, match="remembers its earlier episodes"):
        api.train(configure(greedy), "run")
    assert set(api.history("run")["best"]) == {1}


def test_a_generator_of_its_own_goes_on_with_a_note():
    own = np.random.default_rng(0)
    with pytest.warns(Notice, match="won't repeat"):
        api.train(configure(lambda network: own.random()), "run")
    assert len(set(api.history("run")["best"])) == 3


def test_it_plays_here_if_a_worker_would_not_play_the_same(monkeypatch):
    Path("level.py").write_text("WIND = 1")
    monkeypatch.syspath_prepend(Path.cwd())
    level = __import__("level")
    level.WIND, stream = 5, (5 for _ in iter(int, 1))
    for play, words in (
        (lambda network: level.WIND, "afresh"),
        (lambda network: next(stream), "can't be sent"),
    ):
        config = configure(play)
        with pytest.warns(Notice, match=f"one core, since .*{words}"):
            assert api.evaluate(config.module(torch.zeros(33)), config)["mean"] == 5


FAULTS = {
    "raised ZeroDivisionError at {}": lambda network: 1 / 0,
    "hangs at {}": lambda network: time.sleep(60),
    "at {}, returned NaN": lambda network: float("nan"),
    "at {}, returned None, and not a score": lambda network: None,
    "quit at {}": lambda network: sys.exit(),
    r"at {}: the network takes 2 values.* \[3\]": lambda network: network([1, 2, 3]),
}


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_gets_one_line_and_the_finished_generations_are_kept(words, together):
    fault = FAULTS[words]

    def one(network):
        return fault(network) if Path("now").exists() else network([0, 1])[0]

    play = (lambda networks: [*map(one, networks)]) if together else one
    config = configure(play, together=together, **{"game.timeout": 0.5 if "hangs" in words else 30})
    with (
        pytest.raises(api.BadInput, match=words.format(r".*test_function.py:\d+")),
        pytest.warns(Notice, match="saved"),
    ):
        api.train(config, listener=lambda report: report.generation == 2 and Path("now").touch())
    (run,) = Path("outputs").iterdir()
    assert load(run / "last.pt")["totals"]["generations"] == 2
    Path("now").unlink()
    assert api.resume(run)


@pytest.mark.parametrize(
    ("play", "words"),
    [(lambda networks: [1], "a list of 1, and not a score for each of 12"),
     (lambda networks: [networks[0]([1, 1]) for _ in iter(int, 1)], "more than max_steps=99 times"),
     (lambda networks: [(1, {n: 1}) for n in range(12)], "only in some episodes")],
)  # fmt: skip
def test_a_fault_of_playing_together_is_named(play, words):
    with pytest.raises(api.BadInput, match=words):
        api.train(configure(play, together=True, max_steps=99))


def test_senses_act_on_named_inputs():
    def sums(network):
        return network([0, 0])[0] - network([0, 9])[0]

    for senses, is_zero in (
        ({"hide": ["far"]}, True),
        ({"hide": [1], "noise": 1}, False),
        ({}, False),
    ):
        config = configure(sums, ["near", "far"], **{f"senses.{k}": v for k, v in senses.items()})
        assert (api.evaluate(config.module(torch.ones(33) / 9), config)["max"] == 0) == is_zero


def test_a_games_own_seed_gives_the_numbers_that_it_does_elsewhere():
    def level(network):
        np.random.seed(7)
        return np.random.rand()

    config = configure(level)
    assert api.evaluate(config.module(torch.zeros(33)), config, 1)["mean"] == level(None)


def test_a_large_batch_is_one_call():
    def scores(networks):
        return [network(np.ones((500, 2))).sum() + (time.sleep(0.15) or 0) for network in networks]

    assert api.train(
        configure(scores, together=True, max_steps=9, population_size=2, generations=1)
    )


def test_a_resume_takes_the_function_as_a_notebook_has_it_now():
    cell, names = (
        "def play(net): return {} + 0 * net.activate([1])[0]\ngame = Function(play, 1, 1)",
        {"Function": api.Function},
    )
    exec(cell.format(1), names)
    config = api.configure(game=names["game"], generations=1, population_size=2, threads=1)
    champion = api.train(config, "run")
    exec(cell.format(9), names)
    with pytest.warns(Notice) as notes:
        api.resume("run", generations=2)
        assert api.evaluate(champion, config)["mean"] == 1
    assert api.history("run")["best"].tolist() == [1, 9] and "earlier one" in str(notes[-1].message)
    flock = api.Function(lambda networks: [0] * len(networks), 1, 1, together=True)
    assert api.configure(game=flock, init_from="run").plays_together


def test_an_endless_input_does_not_spoil_the_scale():
    champion = api.train(configure(lambda network: network([np.inf, random.random()])[0] > 0))
    assert all(weights.isfinite().all() for weights in champion.parameters())


def test_a_mistake_in_the_arguments_gets_one_line():
    for mistake, words in [
        (lambda: api.Function(lambda genome, config: 0, 1, 1), "one argument"),
        (lambda: api.Function(abs, (8, 8, 3), 1), "channels, rows"),
        (lambda: api.configure(game=lambda network: 0), "write flappy.Function"),
        (lambda: api.train(api.Function(abs, 1, 1)), "takes a config"),
    ]:
        with pytest.raises(api.BadInput, match=words):
            mistake()
