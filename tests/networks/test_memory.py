import gymnasium
import pytest
import torch
from conftest import agreement, assert_equal, config, play, random_population

import flappy as api
from flappy.engines import make_engine
from flappy.games import Courses
from flappy.networks import Players
from flappy.render.human_game import HumanGame

GRU = ("model=recurrent", "model.cell=gru", "model.hidden=[3,2]")


@pytest.mark.parametrize("job", [("model=recurrent",), GRU, ("game=snake", *GRU)])
def test_the_batched_module_is_torchs_own_cells(job):
    network = config(*job).network
    population, memory = random_population(network, 3), [None] * 3
    players, modules = Players(population, 2), [*map(network.plain, population.genomes)]
    for seen in torch.randn(4, 3, 2, *network.input_shape):
        for row, logits in enumerate(players(seen)):
            expected, memory[row] = modules[row](seen[row], memory[row])
            assert torch.allclose(logits, expected, atol=1e-5)
    assert players.memory.abs().min() > 0
    assert torch.equal(network.genome_of_module(modules[1]), population.genomes[1])


@pytest.mark.parametrize(
    ("job", "steps"),
    [
        (("model=recurrent",), 200),
        (("model=recurrent", "model.cell=gru", "model.hidden=[12]"), 60),  # with loops
        (("game=trex", "model=recurrent"), 700),  # which has steps with no choice
        (("game=snake", "game.board_size=6", *GRU), 60),  # a memory for each action's row
    ],
)
def test_the_engines_agree(job, steps):
    settings, courses = config(*job), Courses.test(3)
    players = random_population(settings.network, 40, scale=0.8)
    fused, tensor = (play(settings.game, players, e, courses, steps) for e in ("fused", "tensor"))
    assert agreement(fused, tensor) > 0.97 and len(tensor.steps.unique()) > 3


@pytest.mark.parametrize("engine", ["fused", "tensor"])
def test_an_episode_is_the_same_alone_among_the_dying_and_in_slices_of_time(engine):
    settings = config("game=double_pole", "model=recurrent", "game.short_half_length=2")
    game, courses = settings.game, Courses.test(7)
    players = random_population(settings.network, 70, scale=0.3)
    together = play(game, players, engine, courses, 300)
    assert together.steps.max() > 2 * together.steps.min()
    for episode in together.steps.flatten().topk(2).indices.tolist():
        p, e = divmod(episode, len(courses))
        alone = play(game, players[p : p + 1], engine, courses[e : e + 1], 300)
        assert_equal(alone, together.map(lambda values, p=p, e=e: values[p : p + 1, e : e + 1]))
    *_, last = make_engine(game, players, engine).trace(players, courses, 300, every=7)
    assert_equal(game.outcome(last.end), together)


@pytest.mark.parametrize("job", [GRU, ("model=recurrent",), ("algo=neat", "model.recurrent=true")])
def test_a_champion_plays_gymnasium_as_it_was_evaluated(job):
    size = ("generations=3", "population_size=8", "max_steps=30", "validation_episodes=2")
    settings = config("game=gym", "game.id=Pendulum-v1", *size, *job)
    module, env = api.train(settings), gymnasium.make("Pendulum-v1")
    seen, memory, total = env.reset(seed=4)[0], None, 0
    for _ in range(30):
        action, memory = module(seen[None], memory)
        seen, reward, *_ = env.step(action[0].detach().numpy().clip(-2, 2))
        total += reward
    assert api.evaluate(module, settings, 1, seed=4)["mean"] == pytest.approx(total, rel=1e-3)


def test_a_ghost_remembers_too():
    settings, course = config("game=pendulum", "model=recurrent"), Courses.test(1)
    pilot = random_population(settings.network, 1)
    match = HumanGame(settings.game, course, pilot, ghost=True)
    for _ in range(20):
        match.step(None, (), piloted=False)
    expected = play(settings.game, pilot, "tensor", course, 20).score[0, 0]
    assert settings.game.outcome(match.state).score[1, 0] == expected


def test_memory_balances_the_poles_and_a_dense_network_does_not():
    job = ("game=double_pole", "max_steps=600", "training_steps=null", "validation_episodes=32")
    with_memory, without = (
        api.evaluate(api.train(settings), settings, 200)
        for settings in (config(*job, "model=recurrent"), config(*job, "generations=60"))
    )
    assert with_memory["survival"] > 0.9 and without["max"] < 500


def test_what_memory_rules_out_is_refused(flappy, train):
    flappy("prove", train("run", "model=recurrent")).refused("memory", "pasts matter")
    flappy("train", "model=recurrent", "until_proved=true").refused("memory")
    flappy("train", "model=recurrent", "game=trex", "data=me.csv").refused("memory")
    flappy("train", "algo=neat", "model=recurrent").refused("model.recurrent=true")
