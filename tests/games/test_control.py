"""The four control tasks, continuous actions, and scores that are returns."""

import csv
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from conftest import config, load, play, random_population
from own_games import HOVER, write_game
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import flappy as api
from flappy.engines import make_engine
from flappy.games import ALIVE, Courses
from flappy.games.actions import decide
from flappy.networks import Actions
from flappy.networks.network import Scale
from flappy.render.human_game import HumanGame


def car(state):
    return torch.stack([state.x, state.speed], -1)


TASKS = {
    "acrobot": ("Acrobot-v1", lambda state: state.motion),
    "pendulum": ("Pendulum-v1", lambda state: torch.stack([state.angle, state.spin], -1)),
    "mountain_car": ("MountainCar-v0", car),
    "mountain_car_continuous": ("MountainCarContinuous-v0", car),
}


@pytest.mark.parametrize("name", TASKS)
def test_each_step_is_gymnasiums(name):
    """The player pushes the way that it is going, with some noise, which meets every limit."""
    game, (id, physics) = config(f"game={name}").game, TASKS[name]
    env, generator = gymnasium.make(id).unwrapped, torch.Generator().manual_seed(0)
    assert game.default_max_steps == gymnasium.spec(id).max_episode_steps
    env.reset(seed=0)
    for course in range(3):
        state = game.reset(Courses.test(1, course), 1)
        while state.cause == ALIVE and state.time < 250:
            push = 3 * physics(state)[..., -1:].sign() + 2 * torch.randn(1, generator=generator)
            action = decide(game, state, push if game.logits == 1 else push * torch.arange(3))
            env.state = physics(state)[0, 0].double().numpy()
            seen, reward, terminated, *_ = env.step(
                action[0, 0].numpy() if game.action_bounds else int(action)
            )
            before, state = game.outcome(state).score, game.step(state, action)
            np.testing.assert_allclose(game.observe(state)[0, 0], seen, 1e-4, 2e-5)
            assert float(game.outcome(state).score - before) == pytest.approx(reward, abs=1e-3)
            assert bool(state.cause != ALIVE) == terminated
        assert terminated or name == "pendulum"


@pytest.mark.parametrize("name", TASKS)
def test_the_starts_are_spread_as_gymnasiums(name):
    game, env = config(f"game={name}").game, gymnasium.make(TASKS[name][0])
    theirs = torch.tensor(np.array([env.reset(seed=seed)[0] for seed in range(2000)]))
    ours, shares = game.observe(game.reset(Courses.test(2000), 1))[0], torch.linspace(0, 1, 5)
    apart = (ours.quantile(shares, 0) - theirs.quantile(shares, 0)).abs()
    assert (apart <= 0.06 * (theirs.amax(0) - theirs.amin(0))).all()


@pytest.mark.parametrize("name", TASKS)
def test_both_engines_play_alike(name):
    settings = config(f"game={name}")
    players = random_population(settings.network, 30)
    fused, tensor = (
        play(settings.game, players, e, Courses.test(3), 25) for e in ("fused", "tensor")
    )
    assert torch.isclose(fused.score, tensor.score, 1e-3).float().mean() > 0.98


@pytest.mark.parametrize(("name", "least"), [("pendulum", -250), ("mountain_car", -110)])
def test_a_champions_module_plays_in_the_real_environment(name, least):
    job = {"population_size": 64, "episodes": 8, "generations": 150, "test_episodes": 10}
    module, env = api.train(api.configure(game=name, **job)), gymnasium.make(TASKS[name][0])
    total = 0
    for seed in range(10):
        (seen, _), over = env.reset(seed=seed), False
        while not over:
            out = module(torch.from_numpy(seen)[None])[0].detach().numpy()
            seen, reward, *ends, _ = env.step(out.clip(-2, 2) if len(out) == 1 else out.argmax())
            total, over = total + reward, any(ends)
    assert total / 10 > least


def test_every_command_takes_returns(flappy, train):
    runs = [
        train(f"outputs/{seed}", "game=pendulum", f"seed={seed}", "gif_seconds=0.2")
        for seed in (0, 1)
    ]
    test = json.loads((runs[0] / "summary.json").read_text())["test"]
    assert test.keys() == {"episodes", "mean", "min", "max"} and test["min"] % 1 and test["max"] < 0
    assert json.loads(flappy("evaluate", runs[0], "--json").out) == test
    assert "survival" not in next(csv.DictReader((runs[0] / "history.csv").open()))
    tags = EventAccumulator(str(runs[0])).Reload().Tags()["scalars"]
    assert "return/champion" in tags and not any("survival" in tag for tag in tags)

    played = flappy("replay", runs[0], "--record", "game.json").out.splitlines()[-1]
    again = flappy("replay", "game.json", "--last", 2)
    assert again.out.splitlines()[-1] == played and not again.err and "torque" in again.out
    flock = flappy("replay", runs[0], "--flock", "--gif", "flock.gif", "--seconds", 0.2)
    others = flappy("evaluate", runs[0]), flappy("compare", "--episodes", 5, "--plot", "a.png")
    for words in (played, flock.out, *(result.out.lower() for result in others)):
        assert "return" in words and "surviv" not in words and "alive" not in words
    flappy("evaluate", runs[0], "--decisions", "a.csv").refused("one key")

    content = json.loads(Path("game.json").read_text())
    for actions in ("0101", [[1, 2]], [[1e99]]):
        Path("game.json").write_text(json.dumps(content | {"actions": actions}))
        flappy("replay", "game.json").refused("actions must")


def test_the_arrows_move_a_continuous_action():
    game = config("game=pendulum").game
    people = [HumanGame(game, Courses.test(1), None) for _ in range(3)]
    for person, held in zip(people, (["left"], [], ["right"]), strict=True):
        person.step(None, held, piloted=False)
    spins = torch.cat([person.state.spin[0] for person in people])
    assert spins.diff().tolist() == pytest.approx([0.3, 0.3])


def test_a_users_continuous_game_learns_with_no_setting_but_its_own(flappy):
    """Its observations are near 1,000, and its actions have different bounds."""
    job = [*write_game("hover", HOVER), "generations=40", "validation_episodes=64"]
    result = flappy("train", *job, "hydra.run.dir=run")
    assert "fused engine" in result.out and "mean return" in result.out and "survived" in result.out
    module, settings = api.load_champion("run")
    assert api.evaluate(module, settings)["mean"] > -5
    assert module(torch.full((1, 2), 1000.0))[0].tolist() == pytest.approx([0, 20], abs=1.5)

    # A warm start's first player is that champion.
    flappy(
        "train",
        *job[:3],
        "init_from=run",
        "population_size=1",
        "generations=1",
        "hydra.run.dir=warm",
    )
    for key, weights in load("warm/champion.pt")["state_dict"].items():
        torch.testing.assert_close(weights, module.state_dict()[key], rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("engine", ["fused", "tensor"])
def test_recorded_continuous_actions_replay_exactly(flappy, engine):
    write_game("hover", HOVER)
    settings = api.configure("mine", game="hover", model={"init": {"scale": 0.001}})
    game, players = settings.game, random_population(settings.network, 9, scale=0.002)
    players.genomes[:, -1] = torch.linspace(5, 35, 9)
    playing = make_engine(game, players, engine)
    (segment,) = playing.trace(players, Courses.test(1), 30)
    assert (
        segment.actions[0, :, 0, 1].aminmax() == (10, 30) and len(segment.end.cause.unique()) == 2
    )
    replayed = playing.play(Actions(segment.actions[:, :, 0].transpose(0, 1)), Courses.test(1), 30)
    assert torch.equal(replayed.score, segment.end.total)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("((-1, 1), (10, 30))", "(-1, 1)", "`action_bounds` must have a (low, high) for each"),
     ("Outcome(state.total,", "Outcome(state.total / (state.steps - 70),", "score of NaN")],
)  # fmt: skip
def test_a_mistake_in_a_continuous_game_gets_one_line(flappy, old, new, words):
    job = write_game("hover", HOVER.replace(old, new))
    flappy("train", *job, "max_steps=70", "generations=9", "engine=tensor").refused(words)


@pytest.mark.parametrize(
    ("model", "shape", "shared"),
    [("dense", (4,), False), ("dense", (3, 2), False), ("dense", (3, 2), True),
     ("dense", (2, 4, 5), False), ("conv", (2, 4, 5), False)],
)  # fmt: skip
def test_a_folded_network_gives_what_the_scaled_one_does(model, shape, shared):
    network = config(f"model={model}").model.network(shape, 3, shared)
    generator = torch.Generator().manual_seed(0)
    genomes = random_population(network, 3, scale=0.2).genomes
    picture = len(network.input_shape) == 3
    inputs, outputs = (
        Scale(*torch.rand(2, size, generator=generator) + 0.5)
        for size in (network.input_shape[0 if picture else -1], network.layers[-1].outputs)
    )
    scaled = torch.randn(3, 4, *network.input_shape, generator=generator)
    centre, spread = (v[:, None, None] if picture else v for v in inputs)
    playing = network.folded(genomes, inputs, outputs)
    expected = outputs.centre + outputs.spread * network.batched(genomes)(scaled)
    found = network.batched(playing)(centre + spread * scaled)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    inverses = (Scale(-centre / spread, 1 / spread) for centre, spread in (inputs, outputs))
    torch.testing.assert_close(network.folded(playing, *inverses), genomes)
