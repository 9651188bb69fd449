"""Gymnasium's figures are the environment's own."""

import json
import sys
import warnings
from pathlib import Path

import gymnasium
import pytest
import torch
from conftest import load
from gymnasium.wrappers import FlattenObservation, TimeAwareObservation, TimeLimit

import flappy as api
from flappy.errors import Notice
from flappy.system.text import number
from flappy.workers import pool

SMALL = {"population_size": 9, "generations": 8, "threads": 1, "gif_seconds": 0}
FEW = SMALL | {"validation_episodes": 4, "test_episodes": 4}
SOURCE = '''
import random, gymnasium, numpy as np
PAY = {"cue": 1.0}

class Cue(gymnasium.Env):
    """Each step pays for matching the sign of a cue."""
    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space, length = gymnasium.spaces.Discrete(2), 30

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = self.streak = 0
        return self.look(), {}

    def look(self):
        self.cue = int(self.np_random.integers(2))
        return np.float32([2 * self.cue - 1])

    def step(self, action):
        self.time, self.streak = self.time + 1, (self.streak + 1) * (action == self.cue)
        reward = self.pay(action)
        return self.look(), reward, self.time == self.length, False, {}

    def pay(self, action):
        return PAY["cue"] * (action == self.cue)

class Harvest(Cue):
    """Waiting (0) pays ten times as much as picking (1), but only at the end."""
    length = 1200

    def pay(self, action):
        self.left = (self.left if self.time > 1 else 0) + (action == 0)
        return 0.01 * action + 0.1 * self.left * (self.time == self.length)

class Endless(Cue):
    length = None

class Push(Harvest):
    action_space = gymnasium.spaces.Box(-99, 99)

    def pay(self, action):
        return float(action[0])

class Sticky(Cue):
    level = 1

    def pay(self, action):
        self.level += self.streak == 25
        return super().pay(action) * self.level

class Lucky(Cue):
    def pay(self, action):
        bonus = random.SystemRandom().random() if self.streak > 25 else 0
        return super().pay(action) + bonus

for made in (Cue, Harvest, Endless, Push, Sticky, Lucky):
    gymnasium.register(f"{made.__name__}-v7", made)
'''
pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")


@pytest.fixture
def environments(flappy):
    """The module of those environments, as --game-module runs it."""
    Path("cues.py").write_text(SOURCE)
    flappy("train", "--game-module", "cues.py", "-c", "job")
    return sys.modules[gymnasium.spec("Cue-v7").entry_point.__module__]


def settings(id, **others):
    return api.configure(game="gym", **{"game.id": id}, **others)


def result_of(config, listener=None):
    api.train(config, "run", listener)
    return json.loads(Path("run/summary.json").read_text())["test"]


def test_an_episode_that_ends_by_itself_is_played_to_its_end(environments):
    with warnings.catch_warnings(action="error", category=Notice):
        assert result_of(settings("Harvest-v7", **FEW | {"generations": 2}))[
            "min"
        ] == pytest.approx(120)


def test_one_that_doesnt_is_cut_and_the_run_says_so(environments, monkeypatch):
    monkeypatch.setattr("flappy.gymnasium.environment._LONGEST_AWAITED", 3000)
    with pytest.warns(Notice) as notes:
        assert result_of(settings("Endless-v7", **FEW | {"generations": 1}))["max"] <= 1000
    assert "did not end by itself, and was cut off after 1,000 steps" in str(notes[-1].message)


def test_max_steps_moves_a_limit_among_the_wrappers():
    timed = TimeAwareObservation(gymnasium.make("MountainCar-v0"))
    gymnasium.registry["Timed-v0"] = timed.spec
    timed.spec.id, timed.spec.name = "Timed-v0", "Timed"
    games = [{"game": lambda: FlattenObservation(gymnasium.make("MountainCar-v0"))}]
    games += [{"game": "gym", "game.id": "Timed-v0"}]
    with pool.closing_workers():
        for game, steps, mean in [
            (games[0], 400, -400),
            (games[1], 400, -400),
            (games[1], "auto", -200),
        ]:
            config = api.configure(**game, max_steps=steps, threads=1)
            idle = config.network.plain(torch.zeros(config.network.size))
            assert api.evaluate(idle, config, 2)["mean"] == mean


def test_a_limit_that_max_steps_doesnt_pass_stays_as_it_is():
    config = api.configure(game=lambda: TimeLimit(gymnasium.make("MountainCar-v0"), 999), threads=1)
    assert api.evaluate(config.network.plain(torch.zeros(9)), config, 2)["mean"] == -200


def test_an_id_with_no_version_is_the_newest():
    assert settings("Pendulum").game.id == "Pendulum-v1"


def test_what_reset_forgets_after_good_play_is_in_no_figure(environments):
    with pytest.warns(Notice, match="remembers"):
        result = result_of(settings("Sticky-v7", **FEW))
    assert result["min"] == result["max"] == max(api.history("run")["best"]) == 36


def test_an_unseeded_generator_that_only_good_play_reaches_is_refused_with_its_line(environments):
    line = 1 + next(n for n, text in enumerate(SOURCE.splitlines()) if "SystemRandom" in text)
    with pytest.raises(api.BadInput, match=f"ignores its seed at cues.py:{line}:"):
        api.train(settings("Lucky-v7", **FEW))


def test_short_episodes_get_more_courses(flappy, monkeypatch):
    courses = {"validation": (3000, 4, 200), "test": (3000, 10, 1000)}
    monkeypatch.setattr("flappy.config.derived._COURSES", courses)
    result = result_of(config := settings("Blackjack-v1", **SMALL | {"generations": 2}))
    record = load("run/champion.pt")["validation"]
    assert min(record["courses"], result["episodes"]) >= 500
    assert record["score"] == pytest.approx(result["mean"], abs=0.12)
    assert json.loads(flappy("evaluate", "run", "--json").out) == result
    assert api.evaluate(api.load_champion("run")[0], config, 7)["episodes"] == 7
    assert settings("Blackjack-v1", test_episodes=7).test_steps is None


def test_a_small_return_is_shown(environments, flappy):
    environments.PAY["cue"] = 1e-4
    job = [f"{key}={value}" for key, value in FEW.items()]
    out = flappy("train", "game=gym", "game.id=Cue-v7", *job).out
    assert "mean return 0.003 (min 0.003, max 0.003)" in out and "champion 0.0030" in out
    assert [*map(number, (-2.5e-7, 0.0, 0.123, 1234.567))] == [
        "-0.00000025",
        "0",
        "0.12",
        "1,234.57",
    ]


def test_the_workers_follow_a_listeners_change(environments):
    def richer(report):
        environments.PAY["cue"] = 10.0 if report.generation >= 6 else 1.0

    assert result_of(settings("Cue-v7", **FEW), richer)["mean"] == 300
    assert api.history("run")["champion_score"][-3:].tolist() == [30, 300, 300]


def test_a_change_that_they_cant_follow_is_refused(environments, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    config = settings("cues:Cue-v7", **FEW)
    with pytest.raises(api.BadInput, match="imports each module afresh"):
        api.train(config, listener=lambda _: sys.modules["cues"].PAY.update(cue=10.0))
    del sys.modules["cues"]


def test_an_environments_file_imports_the_one_beside_it(flappy):
    Path("envs").mkdir()
    Path("envs/beside.py").write_text("LENGTH = 3")
    Path("envs/cues.py").write_text("import beside" + SOURCE.replace(", 30", ", beside.LENGTH"))
    job = ["game=gym", "game.id=Cue-v7", *(f"{key}={value}" for key, value in FEW.items())]
    assert "mean return 3 " in flappy("train", "--game-module", "envs/cues.py", *job).out


@pytest.mark.parametrize(("id", "steps"), [("Push-v7", 10), ("Harvest-v7", 1200)])
def test_training_is_short_only_while_that_picks_good_players(environments, id, steps):
    lengths = []
    job = {"max_steps": 1200, "short_steps": 10, "generations": 3, "episodes": 1}
    job |= {"population_size": 12, "normalise": False}
    api.train(
        settings(id, **FEW | job),
        listener=lambda r: lengths.append(r.statistics.live_steps),
    )
    assert lengths[2] == steps * 12


class Corridor(gymnasium.Env):
    """Only the far end pays, and each place needs another move. It never varies."""

    observation_space, action_space = gymnasium.spaces.Discrete(9), gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += action == self.place**2 % 7 % 4
        return self.place, float(self.place == 8), self.place == 8, False, {}


def test_a_far_goal_is_found_on_one_course_a_generation(flappy):
    config = api.configure(
        game=Corridor, max_steps=12, **FEW | {"generations": 63, "population_size": 33}
    )
    assert result_of(config)["mean"] == 1
    assert api.history("run")["live_steps"][32:].max() <= 33 * 12


def test_a_linear_network_that_has_stalled_says_what_to_try(flappy):
    def xor(network):
        return sum((network([a, b])[0] > 0) == (a != b) for a in (0, 1) for b in (0, 1))

    config = api.configure(
        game=api.Function(xor, 2, 1), generations=40, population_size=8, **{"model.hidden": []}
    )
    with pytest.warns(Notice, match=r"model.hidden=\[16\]"):
        api.train(config)


@pytest.mark.parametrize(("number", "normalised"), [(0, False), (7, False), (11, True)])
def test_whole_numbers_are_normalised_unless_they_are_choices(number, normalised):
    config = settings("own_environments:Spaced-v0", **{"game.kwargs.number": number})
    assert (config.fitness, config.normalise) == ("curious", normalised)
