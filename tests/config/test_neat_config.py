"""`neat_config=FILE`, and what NEAT has for the sake of such files."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT, ending

import flappy as api
from flappy.engines import make_engine
from flappy.errors import Notice
from flappy.evolution import Search
from flappy.networks import Players, Population
from flappy.workers.formulas import FORMULAS

pytestmark = [
    pytest.mark.filterwarnings("error::flappy.errors.Notice"),
    pytest.mark.usefixtures("flappy"),
]
TEXT = (ROOT / "examples/pygame_catch/config.txt").read_text()
GAME = api.Function(abs, 4, 2)
EVERYTHING = {
    "num_hidden": 2, "initial_connection": "partial_direct 0.5", "activation_default": "random",
    "activation_options": "sigmoid relu gauss", "activation_mutate_rate": 0.2, "pop_size": 40,
    "node_add_prob": 0.5, "enabled_mutate_rate": 0.1,
}  # fmt: skip


def written(**values):
    text = TEXT
    for key, value in values.items():
        text, found = re.subn(f"(?m)^{key} = .*", f"{key} = {value}", text)
        text += "" if found else f"{key} = {value}\n"
    Path("config").write_text(text)
    return "config"


def converted(**values):
    return api.configure(game=GAME, neat_config=written(**values))


def strategy_of(config):
    return config.algo.strategy(
        Search(config.network, config.population_size, 0, torch.device("cpu"))
    )


def test_each_value_means_the_same():
    config = converted(bias_init_mean=3, compatibility_disjoint_coefficient=2, pop_size=4000)
    mutation, species = config.algo.mutation, config.algo.species
    assert (config.population_size, config.target_score, config.normalise) == (4000, 50, False)
    assert (species.threshold, species.weight_coefficient, species.least) == (1.5, 0.25, 2)
    graphs = config.network.graphs(strategy_of(config).ask())
    before, is_bias = graphs.weight[graphs.used].copy(), graphs.source[graphs.used] == 0
    assert (before[is_bias].mean(), before[~is_bias].std()) == pytest.approx((3, 1), abs=0.05)
    mutation.change_weights(graphs, np.random.default_rng(0))
    changed = graphs.weight[graphs.used] != before
    assert (changed[is_bias].mean(), changed[~is_bias].mean()) == pytest.approx(
        (0.8, 0.9), abs=0.02
    )

    module = config.module(
        config.network.with_weights(torch.full((1, config.network.size), 0.1))[0]
    )
    assert api.network(module, config)([1, 0, 0, 1]) == pytest.approx([math.tanh(2.5 * 0.3)] * 2)
    assert converted(no_fitness_termination=True).target_score is None
    assert converted(fitness_threshold="inf").target_score is None


@pytest.mark.parametrize(
    ("connection", "links"),
    [
        ("unconnected", 0),
        ("full", 18),
        ("full_direct", 26),
        ("partial_nodirect 0.5", 9),
        ("partial_direct 0.25", 6),
        ("fs_neat_hidden", 5),
    ],
)
def test_the_first_graphs(connection, links):
    config = converted(num_hidden=3, initial_connection=connection)
    graphs = config.network.graphs(strategy_of(config).ask())
    config.network.layout.check(graphs, False)
    assert set(graphs.nodes) == {3} and set(graphs.links) == {5 + links}  # with the biases


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        str.upper,
        lambda text: "My bird\n\n" + text,
        lambda text: text.replace("\n", "  # why\n  "),
        lambda text: text.replace(" = ", ":\t"),
        lambda text: text.replace("DefaultGenome", "LanderGenome"),
    ],
)
def test_a_file_as_people_save_it(change):
    Path("saved").write_bytes(change(TEXT).encode())
    assert api.configure(game=GAME, neat_config="saved") == converted()


def test_a_key_with_no_equivalent_is_named():
    with pytest.warns(
        Notice, match=r"left out: aggregation_default = max, response_mutate_rate = 0.1, typo = 1$"
    ):
        converted(aggregation_default="max", response_mutate_rate=0.1, typo=1)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"num_inputs": 3}, "num_inputs is 3, but the Function has 4"),
        ({"conn_add_prob": "0,5"}, "conn_add_prob must be"),
        ({"conn_add_prob": 5}, "conn_add_prob must be"),
        ({"initial_connection": "partial"}, "initial_connection must"),
        ({"activation_default": "my_sinc"}, "my_sinc"),
        ({"elitism": "1\nelitism = 2"}, "already exists"),
    ],
)
def test_a_bad_value_is_named(values, words):
    with pytest.raises(api.BadInput, match=f"config: .*{words}"):
        converted(**values)


@pytest.mark.parametrize("feed_forward", [True, False])
def test_graphs_stay_sound_as_they_grow_and_shrink(feed_forward):
    config = converted(**EVERYTHING, feed_forward=feed_forward)
    strategy, network, sizes = strategy_of(config), config.network, set()
    for generation in range(30):
        graphs = network.graphs(strategy.ask())
        network.layout.check(graphs, not feed_forward)
        assert ((graphs.source == 0) & (graphs.enabled > 0)).sum(1).tolist() == (
            2 + graphs.nodes
        ).tolist()
        sizes |= set(graphs.nodes)
        strategy.tell(torch.rand(40, generator=torch.Generator().manual_seed(generation)), None)
        strategy.generation += 1
    assert {1, 5} <= sizes and set(graphs.activation.flat) == {0, 1, 2}

    genomes, steps = strategy.ask()[:12], torch.randn(3, 4)
    players = Players(Population(network, genomes), 1)
    batched = torch.stack([players(seen.expand(12, 1, 4))[:, 0] for seen in steps], 1)
    for genome, expected in zip(genomes, batched, strict=True):
        call = api.network(module := config.module(genome), config)
        assert torch.equal(network.genome_of_module(module), genome)
        plain = module(steps[:1])
        np.testing.assert_allclose(
            (plain if feed_forward else plain[0]).detach(), expected[:1], atol=1e-4
        )
        np.testing.assert_allclose([call(seen) for seen in steps], expected, atol=1e-4)
        np.testing.assert_allclose([call(seen[None])[0] for seen in steps], expected, atol=1e-4)


def test_the_activations_are_neat_pythons():
    theirs = pytest.importorskip("neat.activations").ActivationFunctionSet().functions
    for name, function in theirs.items():
        config = converted(activation_default=name)
        genome = config.network.with_weights(torch.eye(2, config.network.size)[1:])[0]
        call = api.network(config.module(genome), config)
        for x in (-20, -0.7, 0, 0.01, 0.3, 20):
            assert call([x, 0, 0, 0])[0] == pytest.approx(function(x), abs=1e-6), (name, x)


def test_every_activation_is_compiled():
    model = {"activations": list(FORMULAS), "activation": "random", "activate_outputs": True}
    config = api.configure(
        game="pendulum", algo="neat", **{f"model.{k}": v for k, v in model.items()}
    )
    players, courses = config.players(strategy_of(config).ask()), api.Courses.test(1)
    fused, tensor = (
        make_engine(config.game, players, name).play(players, courses, 1).score
        for name in ("fused", "tensor")
    )
    assert torch.allclose(fused, tensor, atol=1e-4)


def test_a_tensor_game_trains_and_resumes_with_one(flappy):
    job = ["train", f"neat_config={written(**EVERYTHING)}", "max_steps=60", "validation_episodes=8"]
    job += ["test_episodes=4", "gif_seconds=0", "engine=tensor"]
    assert (
        "num_inputs = 4 (this game has 5)"
        in flappy(*job, "generations=4", "hydra.run.dir=whole").err
    )
    flappy(*job, "generations=2", "hydra.run.dir=parts")
    assert flappy(*job, "generations=4", "resume=parts").status == 0
    assert ending(Path("parts")) == ending(Path("whole"))
    flappy(*job, "algo=cma").refused("neat_config is for algo=neat")
