"""`game=gym`: real Gymnasium environments, in worker processes."""

import functools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import own_environments as own
import pytest
import torch
from conftest import ROOT, ending, load, random_population, start
from gymnasium.vector.utils import concatenate, create_empty_array
from PIL import Image

import flappy as api
from flappy import gym as flappy_gym
from flappy.engines import make_engine
from flappy.engines.workers import for_a_worker
from flappy.games import Courses, registry
from flappy.gymnasium import recipes
from flappy.workers import pool

REACH = ["game=gym", "game.id=Reach-v0", "test_episodes=5", "validation_episodes=4"]
QUIET = [*REACH, "gif_seconds=0"]


def settings(id, **others):
    return api.configure(game="gym", **{"game.id": id}, **others)


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state.strip()) and not state.strip().startswith(b"Z")


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(autouse=True)
def no_process_is_left(monkeypatch):
    started, begin = [], pool.Worker.__init__
    monkeypatch.setattr(pool.Worker, "__init__", lambda self: begin(self) or started.append(self))
    yield
    assert all(worker._process.poll() is not None for worker in started)


def plain_loop(module, env, seed):
    """As the docs have it, with a batch as Gymnasium's vector environments make it."""
    (seen, _), space, total, over = env.reset(seed=seed), env.action_space, 0, False
    while not over:
        batch = create_empty_array(env.observation_space)
        out = module(concatenate(env.observation_space, [seen], batch))[0].detach().numpy()
        np.testing.assert_array_equal(module([seen])[0].detach(), out)
        if isinstance(space, gymnasium.spaces.Box):
            action = out.reshape(space.shape).clip(space.low, space.high)
            action = action if space.dtype.kind == "f" else action.round().astype(space.dtype)
        elif isinstance(space, gymnasium.spaces.Discrete):
            action = space.start + (int(out[0] > 0) if len(out) == 1 else out.argmax())
        else:
            action = flappy_gym.action(space, out)
        seen, reward, *ends, _ = env.step(action)
        total, over = total + reward, any(ends)
    return total


@pytest.mark.parametrize(
    ("number", "model"),
    [*((number, "dense") for number in (*range(5), *range(7, 11))), (2, "conv")],
)
def test_the_engine_plays_as_the_module_does_in_a_plain_loop(number, model):
    config = settings("Spaced-v0", model=model, threads=1, **{"game.kwargs.number": number})
    players, env = random_population(config.network, 3), gymnasium.make("Spaced-v0", number=number)
    with pool.closing_workers():
        scores = (
            make_engine(config.game, players, threads=1).play(players, Courses.test(2), 12).score
        )
    modules = [config.module(row) for row in players.genomes]
    expected = [[plain_loop(module, env, seed) for seed in range(2)] for module in modules]
    np.testing.assert_allclose(scores, expected, atol=1e-4)
    assert len(scores.unique()) > 2


@pytest.mark.parametrize("activation", ["tanh", "relu", "leaky_relu", "sigmoid", "linear"])
def test_a_workers_network_is_the_plain_module(activation):
    network = api.configure(model={"hidden": [7, 4], "activation": activation}).network
    genome, seen = random_population(network, 1).genomes[0], torch.linspace(-2, 2, 5)
    found = for_a_worker(network)(genome.numpy())(seen.numpy())
    np.testing.assert_allclose(found, network.plain(genome)(seen).detach(), atol=1e-6)


@pytest.mark.parametrize("job", [{}, {"model": "recurrent"}, {"algo": "neat"}])
def test_a_worker_plays_an_edited_layer(job, monkeypatch):
    network = api.configure(**job).network
    network, _ = network.express(network.with_weights(torch.zeros(1, network.size)))
    assert not isinstance(for_a_worker(network), functools.partial)
    batched = type(network).batched
    monkeypatch.setattr(type(network), "batched", lambda self, genomes: batched(self, -genomes))
    assert isinstance(for_a_worker(network), functools.partial)


def test_it_learns_and_every_command_works(flappy):
    result = flappy("train", *REACH, "max_live_steps=12000", "hydra.run.dir=outputs/run")
    assert "gym engine" in result.out and "limit on live steps" in result.out and not result.err
    summary = json.loads(Path("outputs/run/summary.json").read_text())
    assert summary["test"]["mean"] > -0.5 and 12_000 <= summary["live_steps"] < 13_400
    module, config = api.load_champion()
    assert list(module.state_dict()) == list(load("outputs/run/champion.pt")["state_dict"])
    returns = [plain_loop(module, gymnasium.make("Reach-v0"), seed) for seed in range(5)]
    assert np.mean(returns) == pytest.approx(summary["test"]["mean"], abs=1e-4)
    assert api.evaluate(module, config) == summary["test"]

    with Image.open("outputs/run/best.gif") as gif:
        first = gif.convert("RGB").getpixel((50, 50))
        gif.seek(gif.n_frames - 1)
        assert (first, gif.convert("RGB").getpixel((50, 50))) == ((255, 0, 0), (255, 0, 255))
    played = flappy("replay", "--record", "a.json").out.splitlines()[-1]
    again = flappy("replay", "a.json", "--last", 3)
    assert again.out.splitlines()[-1] == played and "truncated" in played and not again.err
    assert flappy("replay", "--flock", "--gif", "a.gif", "--seconds", 0.1).status == 0
    assert "return" in flappy("compare", "--episodes", 3).out
    flappy("evaluate", "--set", "game.id=CartPole-v1").refused("can't be changed")


def test_any_number_of_workers_and_a_resume_give_the_same_run(flappy):
    """Even though this environment's episodes depend on how many came before."""
    job = ["train", *QUIET, f"game.kwargs.fault={own.REMEMBERS}"]
    assert "remembers" in flappy(*job, "generations=5", "threads=1", "hydra.run.dir=whole").err
    flappy(*job, "generations=2", "threads=2", "hydra.run.dir=parts")
    assert flappy(*job, "resume=parts", "generations=5", "game.timeout=9").status == 0
    assert ending(Path("parts")) == ending(Path("whole"))


@pytest.mark.parametrize(
    ("fault", "words"),
    [(own.RAISES, "raised ValueError at .*own_environments.py:.*: the arm broke"),
     (own.HANGS, "hangs at .*own_environments.py:.* game.timeout=1 "),
     (own.KILLED, "died .*killed by SIGKILL"),
     (own.NAN_REWARD, "a reward of NaN"), (own.NAN_OBSERVATION, "an observation of NaN")],
)  # fmt: skip
def test_a_fault_is_named_and_the_run_so_far_is_kept(flappy, fault, words):
    job = {"game.kwargs.fault": fault, "game.timeout": 1, "gif_seconds": 0, "threads": 1}
    with pytest.raises(api.BadInput, match=words):
        api.train(settings("Reach-v0", **job), "run", lambda report: Path("now").touch())
    assert load("run/last.pt")["totals"]["generations"] == 1
    assert api.load_champion("run")
    for child in Path().glob("*.pid"):
        until(lambda child=child: not running(child.stem))


@pytest.mark.parametrize(
    ("job", "words"),
    [("game.id=CartPol-v1", "Did you mean: `CartPole`"), ("seed=1", "needs game.id"),
     ("game.id=Uninstalled-v0", "No module named 'no_such_package'"),
     ("game.id=no_such_module:A-v0", "can't be imported"),
     ("game.id=Spaced-v0 game.kwargs.number=5", "observation is only text"),
     ("game.id=Spaced-v0 game.kwargs.number=6", "action space has Text"),
     ("game.id=Reach-v0 game.kwargs.typo=1", "unexpected keyword argument 'typo'"),
     ("game.id=Reach-v0 game.kwargs.render_mode=human", "has no effect"),
     (f"game.id=Reach-v0 game.kwargs.fault={own.UNSEEDED}", "ignores its seed"),
     (f"game.id=Reach-v0 game.kwargs.fault={own.OLD_STEP}", "`step` must return (observation, r"),
     ("game.id=Reach-v0 game.fault=1", "did you mean game.kwargs.fault"),
     ("game.id=Reach-v0 engine=fused", "gym engine")],
)  # fmt: skip
def test_an_environment_that_cant_train_gets_one_line_and_no_folder(flappy, job, words):
    flappy("train", "game=gym", "threads=1", *job.split()).refused(words)
    assert not Path("outputs").exists()


def test_a_run_that_cant_render_still_trains(flappy):
    result = flappy("train", *REACH, f"game.kwargs.fault={own.CRASHES_IN_RENDER}", "generations=2")
    assert result.status == 0 and "Test:" in result.out
    assert result.err.startswith("note: the run has no GIF") and result.err.count("\n") == 1
    flappy("replay", "--gif", "a.gif").refused("can't be drawn")


def test_a_checkpoint_chooses_no_module_and_no_file(flappy, monkeypatch):
    assert "--allow=log.txt" in flappy(
        "train", *QUIET, "game.kwargs.log=log.txt", "generations=1", "hydra.run.dir=run"
    ).out  # fmt: skip
    assert flappy("replay", "run", "--record", "a.json").status == 0
    Path("log.txt").unlink()
    recipes.ALLOWED.clear()  # as in a new process
    opening = [("evaluate", "run"), ("train", "resume=run"), ("train", "init_from=run")]
    for command in [*opening, ("replay", "a.json"), ("compare", "run")]:
        flappy(*command).refused("game.kwargs.log", "--allow")
    assert api.load_champion("run") and not Path("log.txt").exists()
    assert flappy("evaluate", "run", "--allow", "log.txt").status == 0 and Path("log.txt").exists()

    for hidden in (b"log.txt", {"log.txt": 1}, [["log.txt"]]):
        recipes.ALLOWED.clear()
        content = load("run/champion.pt")
        content["config"]["game"]["kwargs"] = {"log": hidden}
        torch.save(content, "edited.pt")
        flappy("evaluate", "edited.pt").refused("game.kwargs.log")
    recipes.ALLOWED.add("log.txt")

    monkeypatch.syspath_prepend(Path.cwd())
    Path("stranger.py").write_text(
        "import gymnasium; open('imported', 'w')\n"
        "gymnasium.register('Odd-v0', 'own_environments:Reach')"
    )
    for file in ("run/champion.pt", "run/last.pt"):
        content = load(file)
        content["config"]["game"] |= {"id": "stranger:Odd-v0", "name": "odd"}
        torch.save(content, file)
    Path("mine/game").mkdir(parents=True)
    Path("mine/game/odd.yaml").write_text("defaults: [gym]\ngame: {id: 'stranger:Odd-v0'}")
    for command in [*opening, ("train", "init_from=run", "--config-dir", "mine")]:
        flappy(*command).refused("--game-module stranger")
    assert not Path("imported").exists()
    assert flappy("evaluate", "run", "--set", "game.id=stranger:Odd-v0").status == 0


def test_a_users_own_environment_from_a_file_or_as_an_object(flappy):
    code = (ROOT / "tests/own_environments.py").read_text().partition("gymnasium.register")[0]
    Path("mine.py").write_text(code + "gymnasium.register('Mine-v0', f'{__name__}:Reach')")
    job = [*QUIET, "game.id=Mine-v0", "generations=1", "threads=1"]
    assert "--game-module mine.py" in flappy("train", *job, "--game-module", "mine.py").out
    registry.LOADED.clear()

    class Local(own.Reach):  # which no worker could import, as in a notebook
        def look(self):
            return -super().look()

    small = {"generations": 2, "test_episodes": 2, "gif_seconds": 0, "threads": 1}
    by_class = api.train(api.configure(game=Local, **small), "run")
    by_instance = api.train(api.configure(game=Local(), **small))
    assert torch.equal(by_class[1].weight, by_instance[1].weight)
    assert api.resume("run", game=lambda: Local(), generations=3)


def test_each_environment_that_is_passed_stays_its_configs_own():
    made = (gymnasium.make("Pendulum-v1", g=g, max_episode_steps=5) for g in (1, 30))
    light, heavy = (api.configure(game=env, max_steps=9, threads=1) for env in made)
    module = light.module(torch.zeros(4))
    for config, g in ((light, 1), (heavy, 30)):
        expected = plain_loop(module, gymnasium.make("Pendulum-v1", g=g, max_episode_steps=9), 0)
        assert api.evaluate(module, config, 1)["mean"] == pytest.approx(expected)


def test_a_network_too_large_for_the_default_algorithm_gets_another():
    assert settings("Reach-v0", model={"hidden": [999]}).algo.kind == "pgpe"


@pytest.mark.parametrize(("fault", "timeout"), [(own.HANGS, 30), (own.HANGS_IN_C, 1)])
def test_workers_end_with_a_main_process_that_is_killed(flappy, fault, timeout):
    job = ["game=gym", "game.id=own_environments:Reach-v0", f"game.kwargs.fault={fault}"]
    job.append(f"game.timeout={timeout}")
    Path("now").touch()
    process = start("train", *job, "threads=1", env=os.environ | {"PYTHONPATH": f"{ROOT}/tests"})
    until(lambda: list(Path().glob("*.pid")))
    process.send_signal(signal.SIGKILL)
    process.communicate(timeout=20)  # a worker would hold its stderr open
    until(lambda: not any(running(child.stem) for child in Path().glob("*.pid")))


def test_what_python_prints_as_a_worker_starts_does_no_harm(flappy, monkeypatch):
    Path("sitecustomize.py").write_text("print('welcome', end='', flush=True)")
    monkeypatch.syspath_prepend(Path.cwd())
    assert settings("CartPole-v1").game.spaces.actions == 2


def test_a_worker_starts_without_torch():
    code = "import sys, flappy.workers.worker; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_training_validation_and_test_have_different_reset_seeds():
    kinds = Courses.test(9), Courses.validation(9, 0), Courses.training(9, 0, 1)
    assert [{seed >> 29 for seed in kind.reset_seeds()} for kind in kinds] == [{0}, {2}, {3}]
    assert kinds[0].reset_seeds() == list(range(9))
