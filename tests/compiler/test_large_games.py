"""Games and networks of real size, which the compiler turns into loops."""

import pytest
import torch
from conftest import ROOT, assert_equal, config, play, random_population
from tensor_programs import run_compiled
from walking import assert_engines_agree, write_walk

import flappy as api
from flappy.compiler.cpu import machine_code
from flappy.compiler.step_tracer import trace_step
from flappy.engines import make_engine
from flappy.games import Courses
from flappy.networks.dense import BatchedDense


@pytest.mark.parametrize(
    "name", ["flood", "painter", "blocks", "bricks", "gems", "sheepdog", "wildfire"]
)
def test_a_large_game_compiles_unedited_and_plays_as_on_the_tensor_engine(name):
    settings = api.configure(ROOT / "benchmarks/games", game=name)
    players, steps = (
        random_population(settings.network, 4, scale=0.5),
        5 if name == "sheepdog" else 40,
    )
    engines = (make_engine(settings.game, players, engine) for engine in ("fused", "tensor"))
    found, expected = ([*e.trace(players, Courses.test(3), steps)][-1].end for e in engines)
    for field, values in expected.tensors().items():
        assert torch.allclose(getattr(found, field), values, atol=1e-4), field
    assert expected.steps.max() >= 5


def test_a_store_on_a_path_that_is_not_taken_changes_nothing():
    def function(log, last, beyond):
        log.scatter_(-1, last, 7)
        if (beyond < 300).all():
            log.scatter_(-1, beyond, 1)
        return (log,)

    inputs = [
        torch.zeros(1, 3, 300, dtype=torch.int32),
        *(torch.full((1, 3, 1), n) for n in (299, 400)),
    ]
    (found,), (expected,) = run_compiled(function, inputs)
    assert torch.equal(found, expected) and found[0, 0, 299] == 7


def test_a_step_costs_what_it_touches():
    def cost(size):
        settings = api.configure(ROOT / "benchmarks/games", game="painter", **{"game.size": size})
        return trace_step(settings.game, random_population(settings.network, 1), 1000).cost

    assert cost(512) < 1.1 * cost(32)


@pytest.mark.parametrize(
    "model",
    [
        {"model.hidden": [67, 45]},
        {
            "model": torch.nn.Sequential(
                torch.nn.Linear(3, 160),
                torch.nn.GELU(),
                torch.nn.Linear(160, 130),
                torch.nn.LayerNorm(130),
                torch.nn.Linear(130, 1),
            )
        },
        {"model": "recurrent", "model.hidden": [80]},
    ],
    ids=["dense", "own", "recurrent"],
)
def test_a_wide_network_gives_torchs_actions_whoever_else_is_playing(model):
    settings = api.configure(game="pendulum", algo="pgpe_fine", **model)
    players, courses = random_population(settings.network, 3, scale=0.1), Courses.test(7)
    fused, tensor = (make_engine(settings.game, players, e) for e in ("fused", "tensor"))
    found, expected = (next(e.trace(players, courses, 4)).actions for e in (fused, tensor))
    assert torch.allclose(found, expected, atol=1e-4) and found.std() > 0.01
    for some in (slice(1), slice(2, 5)):
        assert torch.equal(
            next(fused.trace(players[1:2], courses[some], 4)).actions, found[:, 1:2, some]
        )


@pytest.mark.parametrize("job", [["model.hidden=[64,64]"], ["game=snake", "model=conv"]], ids=str)
def test_an_edit_to_a_layer_takes_effect(job, monkeypatch):
    settings = config(*job)
    game, players, courses = settings.game, random_population(settings.network, 8), Courses.test(2)
    before, forward = play(game, players, "fused", courses, 30), BatchedDense.forward
    monkeypatch.setattr(BatchedDense, "forward", lambda self, x: -forward(self, x.abs()))
    after = play(game, players, "fused", courses, 30)
    assert_equal(after, play(game, players, "tensor", courses, 30))
    assert not torch.equal(after.steps, before.steps)


def test_new_numbers_in_a_table_need_no_new_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = "x = x + ((x[..., None] - WALLS).abs().amin(-1) < 0.1)"
    line += " - (x[..., None] * RIVAL).argmax(-1) % 2"
    game, players = write_walk(
        line, top="WALLS, RIVAL = torch.arange(200.0) ** 1.1 / 7, torch.arange(20.0).sin()"
    )
    engine = make_engine(game, players, "fused")
    before = engine.play(players, Courses.test(3), 50)
    monkeypatch.setattr(machine_code, "_cached_code", None)
    for table in ("WALLS", "RIVAL"):
        game.step.__globals__[table].mul_(-1.5)
    engine.refresh()
    assert not torch.equal(engine.play(players, Courses.test(3), 50).score, before.score)
    assert engine.revision == 1
    assert_engines_agree(game, players)
