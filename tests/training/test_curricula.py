"""Rules that change in a run or between runs: every score is one that the present rules give."""

import json
import os
import warnings
from functools import partial
from pathlib import Path

import pytest
import torch
from conftest import load
from cued_games import QUICK, aim, cued, write_cued
from torch import nn

import flappy as api
from flappy.errors import Notice
from flappy.games.bird import rules
from flappy.games.control import pendulum

pytestmark = pytest.mark.usefixtures("flappy")

# What the file defines, how `step` reads it, and how a listener changes it.
CHANGES = [
    ("W = {'now': 0}", "W['now']", "W['now'] = 2"),
    ("W = {0: 'calm'}", "max(W)", "W = {2: 'calm'}"),
    ("W = np.int64(0)", "int(W)", "W = np.int64(2)"),
    ("W = 0", "globals()['w'.upper()]", "W = 2"),
    ("W = 0", "getattr(sys.modules[__name__], 'W')", "W = 2"),
    ("", "int(os.getenv('FLAPPY_WIND', 0))", "os.environ['FLAPPY_WIND'] = '2'"),
    ("W = bytearray(1)", "W[0]", "W[0] = 2"),
    ("from decimal import Decimal; W = Decimal(0)", "int(W)", "W = Decimal(2)"),
    ("W = torch.zeros_like", "W(coins)", "W = torch.ones_like"),
    ("W = torch.int32", "(right * 0.5).to(W).ceil().int()", "W = torch.float32"),
    ("W = [list(range(25_000)), {'now': 0}]", "W[1]['now']", "W[1]['now'] = 2"),
    ("W = torch.zeros(10**5).int()", "W[state.steps]", "W.numpy()[50] = 2"),
    ("W = np.zeros(99, np.int32)", "torch.from_numpy(W)[state.steps]", "W[50] = 2"),
    ("def w(): return 0", "w()", "def w(): return 2"),
    ("W = torch.nn.Linear(1, 1); W.bias.data[0] = 0", "W.bias.int()", "W.bias.data += 2"),
    ("W = 1000", "(5 if state.time == W else 0)", "W = 59"),
    ("W = 0", "(coins * 0 + W if state.time == 59 else 0)", "W = 2"),
    ("W = 0", "(right, right & False)[1 - W]", "W = 1"),
    ("open('w', 'w').write('0')", "int(open('w').read())", "open('w', 'w').write('2')"),
]


def changing(config, change):
    """The history of a run whose listener runs `change` after generation 2."""
    rows = []

    def listener(report):
        rows.append(report.statistics)
        if report.generation == 2:
            change()

    return rows, api.train(config, listener=listener)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize(("top", "wind", "change"), CHANGES)
def test_after_any_change_both_engines_give_one_history_and_a_true_score(top, wind, change):
    histories = []
    for engine in ("fused", "tensor"):
        config = cued(f"coins = coins + {wind}", f"{top}  # {engine}", generations=3, engine=engine)
        names = type(config.game).step.__globals__
        rows, _ = changing(config, lambda names=names: exec(change, names))
        os.environ.pop("FLAPPY_WIND", None)
        histories.append(rows)
    assert histories[0] == histories[1]
    assert rows[0].champion_score == rows[1].champion_score < rows[2].champion_score


SIGN = [1]


class Signed(nn.Linear):
    def forward(self, x):
        return SIGN[0] * super().forward(x).abs() * x


@pytest.mark.parametrize("engine", ["fused", "tensor"])
def test_a_change_to_what_a_model_reads_is_played(engine):
    SIGN[0] = 1
    config = cued(model=Signed(1, 1), generations=3, engine=engine)
    rows, _ = changing(config, lambda: SIGN.insert(0, -1))
    assert rows[1].champion_score > 60 and max(rows[2].best, rows[2].champion_score) < 9


@pytest.mark.filterwarnings("ignore::flappy.errors.Notice")
@pytest.mark.parametrize("what", ["a field", "a bird's function", "a pendulum's", "a buffer"])
def test_so_is_a_change_to_one_of_our_games_or_to_the_module(what, monkeypatch):
    histories, job = [], {"population_size": 60, "max_steps": 60, "generations": 3}
    job |= {"validation_episodes": 8, "target_score": None}
    for engine in ("auto", "tensor"):
        model = nn.Sequential(nn.Linear(5, 1), nn.BatchNorm1d(1, affine=False))
        more = {"a pendulum's": {"game": "pendulum"}, "a buffer": {"model": model}}.get(what, {})
        config = api.configure(**job, **more, engine=engine)
        with monkeypatch.context() as patch:
            change = {
                "a field": partial(object.__setattr__, config.game, "gravity", 1.5),
                "a bird's function": partial(
                    patch.setattr, rules, "move", lambda u, now: now._replace(x=3)
                ),
                "a pendulum's": partial(patch.setattr, pendulum, "wrapped", lambda x: 9 + 0 * x),
                "a buffer": partial(model[1].running_mean.fill_, 1e6),
            }[what]
            rows, _ = changing(config, change)
        histories.append([row.champion_score for row in rows])
    assert histories[0] == pytest.approx(histories[1], rel=1e-4)
    assert histories[0][2] < histories[0][1]


@pytest.mark.parametrize("by", ["listener", "fitness"])
def test_the_champion_follows_a_moving_target(by):
    def move(*given):
        calls.append(None)
        target["x"] = 5.0 * (len(calls) >= 15)
        return getattr(given[0], "score", None)

    calls, (config, target) = [], aim()
    if by == "fitness":  # whose validation calls have only a copy of `calls` and `target`
        config, target = aim(fitness=move)
    champion = api.train(config, "run", move if by == "listener" else None)
    reported = load("run/champion.pt")["validation"]["score"]
    assert -0.1 < reported == pytest.approx(api.evaluate(champion, config)["mean"])
    with warnings.catch_warnings(action="error"):  # it was saved with the rules that it ended on
        api.load_champion("run")


def test_a_change_after_the_last_generation_is_in_the_saved_score():
    config, target = aim(generations=9)
    api.train(config, "run", lambda report: target.update(x=5.0 * (report.generation == 9)))
    assert load("run/champion.pt")["validation"]["score"] == pytest.approx(-5, abs=0.1)
    assert load("run/last.pt")["validation"] == load("run/champion.pt")["validation"]


def test_a_run_that_a_listener_makes_harder_is_not_solved():
    def harder(report):
        if report.statistics.champion_score >= -0.1:
            target["x"] = min(4.0, target["x"] + 2)

    config, target = aim(target_score=-0.1, generations=99)
    champion = api.train(config, listener=harder)
    assert target["x"] == 4 and api.evaluate(champion, config)["mean"] >= -0.1


@pytest.mark.parametrize("engine", ["fused", "tensor"])
def test_a_listener_that_changes_nothing_leaves_the_run_as_it_is(engine):
    config = api.configure(
        game="pendulum", algo="ga", generations=4, max_steps=30, population_size=9, engine=engine,
        validation_episodes=8, test_episodes=2, gif_seconds=0, **{"validation.candidates": 4},
    )  # fmt: skip
    api.train(config, "plain")
    api.train(config, "heard", lambda report: None)
    assert Path("plain/history.csv").read_text() == Path("heard/history.csv").read_text()


def test_a_resume_measures_the_champion_again(flappy):
    api.train(cued(steps=4200), "run")
    assert load("run/last.pt")["validation"]["score"] > 4200
    write_cued("if state.time == 4100: coins = coins * 0", steps=4200)
    result = flappy("train", "resume=run", "generations=3", "--game-module", "mine/game/cued.py")
    assert "validated anew: its score is now 99" in result.err
    assert load("run/last.pt")["validation"]["score"] == 99
    assert json.loads(Path("run/summary.json").read_text())["test"]["mean"] == 99


def test_a_goal_that_a_listener_lowers_is_met():
    write_cued(top="GOAL = [999]")
    code = (path := Path("mine/game/cued.py")).read_text()
    path.write_text(code.replace("return None", "return flappy.Goal(GOAL[0])"))
    config = api.configure("mine", game="cued", **QUICK | {"generations": 9})
    rows, _ = changing(config, lambda: type(config.game).step.__globals__["GOAL"].insert(0, 9))
    assert len(rows) == 2


def test_a_curriculum_resumes_at_another_level():
    config, target = aim(generations=9)
    api.train(config, "run")
    target["x"] = 5.0
    with pytest.raises(api.BadInput, match="have changed"):
        api.resume("run", generations=30)
    with pytest.warns(Notice, match="validated anew"):
        champion = api.resume("run", generations=30, listener=lambda report: None)
    assert api.evaluate(champion, config)["mean"] > -0.1


def test_an_arena_plays_by_the_rules_of_the_moment():
    config, target = aim(normalise=False)
    arena = api.Arena(config)
    for x in (0.0, 3.0):
        target["x"] = x
        assert arena.fitness(torch.zeros(1, arena.size)).item() == pytest.approx(-x)
