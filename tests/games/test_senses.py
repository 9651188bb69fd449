import json

import pytest
import torch
from conftest import agreement, config, play, random_population

import flappy as api
from flappy.games import Courses
from flappy.games.senses import sensed
from flappy.networks import Players, Population


def test_the_noise_is_gaussian_and_belongs_to_the_course():
    settings = config("senses.noise=0.5")
    state = settings.game.reset(Courses.test(20_000), 2)
    later = settings.game.step(state, torch.zeros(2, 20_000).long())
    first, second = (sensed(settings.network, s, torch.zeros(2, 20_000, 5)) for s in (state, later))
    assert torch.equal(first[0], first[1])
    values = torch.cat([first[0], second[0]], 1).T
    assert torch.allclose(values.cov(), 0.25 * torch.eye(10), atol=0.01)
    assert abs(values.mean()) < 0.005 and (values.abs() > 1).double().mean() == pytest.approx(
        0.0455, abs=0.003
    )


@pytest.mark.parametrize("job", ["game=flappy", "game=snake game.board_size=6", "game=trex"])
def test_the_engines_sense_alike(job):
    clear, courses = config(*job.split()), Courses.test(3)
    hidden = f"senses.hide=[{clear.game.observation_names[1]}]"
    network = config(*job.split(), "senses.noise=0.3", hidden).network
    players, steps = random_population(network, 40), 600 if "trex" in job else 60
    fused, tensor = (play(clear.game, players, e, courses, steps) for e in ("fused", "tensor"))
    unimpaired = play(
        clear.game, Population(clear.network, players.genomes), "fused", courses, steps
    )
    assert agreement(fused, tensor) > 0.98 > agreement(fused, unimpaired)


@pytest.mark.parametrize("model", ["dense", "recurrent", "graph", torch.nn.Linear(5, 1)])
def test_a_hidden_input_is_zero_for_the_engines_and_for_the_champion(model):
    size = {"generations": 1, "max_steps": 9, "validation_episodes": 2, "engine": "tensor"}
    settings = api.configure(model=model, senses={"hide": ["speed", "y"]}, **size)
    clear, seen = api.configure(model=model).network, torch.randn(4, 2, 5)
    genomes, zeroed = (
        clear.with_weights(torch.randn(4, clear.size)),
        seen * torch.tensor([0, 0, 1, 1, 1]),
    )
    expected = Players(Population(clear, genomes), 2)(zeroed)
    assert torch.allclose(Players(Population(settings.network, genomes), 2)(seen), expected)
    champion = api.train(settings)
    assert torch.equal(champion(seen[0])[0], champion(zeroed[0])[0])


def test_evaluate_can_dull_a_champions_senses(flappy):
    flappy("train", "gif_seconds=0", "test_episodes=50", "hydra.run.dir=run")
    for change, flawless in [("noise=0", True), ("noise=0.3", False), ("hide=[y,gap_top]", False)]:
        result = json.loads(flappy("evaluate", "run", "--json", "--set", f"senses.{change}").out)
        assert (result["survival"] == 1) == flawless
    flappy("prove", "run", "--set", "senses.noise=0.1").refused("senses.noise")
    flappy("evaluate", "run", "--set", "senses.hide=[sped]").refused("sped", "speed, distance")
    flappy("evaluate", "--pilot", "tracker", "--set", "senses.noise=1").refused("pilot")
    flappy("train", "model=conv", "senses.noise=0.1").refused("named inputs")
