import numpy as np
import pytest
import torch
from conftest import assert_equal, config, play
from graph_reference import random_graph, walker

import flappy as api
from flappy.engines import make_engine
from flappy.engines.workers import for_a_worker
from flappy.games import ALIVE, Courses
from flappy.networks import Population, expressed

KINDS = [("false", "tanh"), ("false", "relu"), ("true", "tanh"), ("true", "sigmoid")]


def graphs(settings, count):
    drawn = [random_graph(settings.network, seed) for seed in range(count)]
    return drawn, Population(settings.network, torch.stack([*map(settings.network.genome, drawn)]))


@pytest.mark.parametrize(("recurrent", "activation"), KINDS)
def test_the_plain_module_and_the_gym_workers_agree_with_the_reference(recurrent, activation):
    kind = (f"model.recurrent={recurrent}", f"model.activation={activation}")
    settings = config("game=acrobot", "algo=neat", *kind)
    drawn, population = graphs(settings, 40)
    played, steps = expressed(population), torch.randn(5, 6)
    for graph, genome, weights in zip(drawn, population.genomes, played.genomes, strict=True):
        module, memory = settings.network.plain(genome), None
        walk, in_numpy = walker(graph, activation), for_a_worker(played.network)(weights.numpy())
        assert torch.equal(settings.network.genome_of_module(module), genome)
        for seen in steps:
            if recurrent == "true":
                logits, memory = module(seen[None], memory)
            else:
                logits = module(seen[None])
            expected = pytest.approx(walk(seen.tolist()), abs=1e-4)
            assert logits[0].tolist() == expected and in_numpy(seen.numpy()).tolist() == expected


@pytest.mark.parametrize("engine", ["fused", "tensor"])
@pytest.mark.parametrize(
    "job",
    ["game=pendulum", "game=pendulum model.recurrent=true", "game=flappy model.activation=relu",
     "game=trex game.observation=lookahead model.recurrent=true"],
)  # fmt: skip
def test_the_engines_agree_with_the_reference(job, engine):
    settings = config("algo=neat", *job.split())
    (drawn, population), game = graphs(settings, 24), settings.game
    walks = [walker(graph, settings.model.activation) for graph in drawn]
    for state, actions, _ in make_engine(game, population, engine).trace(
        population, Courses.test(1), 25, every=1
    ):
        seen = game.observe(state)[:, 0].tolist()
        logits = torch.tensor([walk(own) for walk, own in zip(walks, seen, strict=True)])[:, None]
        expected, alive = game.act(state, logits.float()), state.cause == ALIVE
        assert torch.allclose(actions[0][alive].float(), expected[alive].float(), atol=1e-3)


@pytest.mark.parametrize("engine", ["fused", "tensor"])
def test_a_graph_plays_the_same_game_whatever_the_size_of_the_others(engine):
    settings = config("game=pendulum", "algo=neat", "model.recurrent=true")
    (drawn, population), courses = graphs(settings, 24), Courses.test(3)
    together = play(settings.game, population, engine, courses, 100)
    for row in [row for row, graph in enumerate(drawn) if len(graph["marks"]) <= 2][:3]:
        alone = play(settings.game, population[row : row + 1], engine, courses[1:2], 100)
        assert_equal(alone, together.map(lambda values, row=row: values[row : row + 1, 1:2]))


def test_the_tie_margin_bounds_a_graphs_rounding():
    drawn, population = graphs(config("algo=neat"), 30)
    played, seen = expressed(population), 2 * torch.rand(1, 50, 5) - 1
    for graph, weights in zip(drawn, played.genomes, strict=True):
        logits = played.network.batched(weights[None])(seen).flatten().numpy()
        exact = [walker(graph, "tanh")(own)[0] for own in seen[0].tolist()]
        assert np.abs(logits - exact).max() <= played.network.tie_margin(weights)


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [("source", 99, "node"), ("target", 1, "node"), ("source", 6, "recurrent"),
     ("innovation", 2, "rise"), ("source", -1, "node")],
)  # fmt: skip
def test_a_damaged_graph_is_refused(key, value, named):
    network = config("algo=neat").network
    module = network.plain(network.with_weights(torch.ones(1, network.size))[0])
    getattr(module, key)[0] = value
    with pytest.raises(api.BadInput, match=named):
        api.evaluate(module, config("algo=neat"))
