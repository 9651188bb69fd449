"""A reported figure is that of the code as written, or the code is refused with its line."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from conftest import load
from cued_games import QUICK, cued, line_of, write_cued
from torch import nn

import flappy as api
from flappy.engines import judge, make_engine
from flappy.games import Courses
from flappy.networks import Population, dense

pytestmark = [
    pytest.mark.usefixtures("flappy"),
    pytest.mark.filterwarnings("ignore::flappy.errors.Notice"),
]
TIES = "state.courses.draw(state.course[..., None], 8 * coins[..., None] + torch.arange(8), 4)"


def reported_and_true(config, run="run"):
    """The run's test and validation scores, and the tensor engine's for its champion."""
    champion = api.train(config, run)
    summary, record = json.loads(Path(run, "summary.json").read_text()), load(f"{run}/champion.pt")
    player = Population(config.network, config.network.genome_of_module(champion)[None])
    tensor = make_engine(config.game, player, "tensor")
    courses = Courses.test(config.test_episodes), Courses.validation(8, config.seed)
    true = [tensor.play(player, c, config.max_steps).score.double().mean() for c in courses]
    assert api.evaluate(champion, config)["mean"] == summary["test"]["mean"]
    assert summary["test"]["survival"] == 1  # so it has met the rule
    return [summary["test"]["mean"], record["validation"]["score"]], true, summary["engine"]


def perfect(config):
    return Population(config.network, torch.tensor([[1.0, 0.0]]))


@pytest.mark.parametrize(
    ("rule", "engine"),
    [
        ("if state.time % 50 == 0: coins = coins + min(2 ** (3 * state.time // 2), 50)", "tensor"),
        ("coins = coins + (state.time**12 % 7 if state.time > 50 else 0)", "tensor"),
        ("coins = coins + 2 ** (state.time // 20) + (1 << state.time % 4)", "fused"),
        ("if (state.time == 50) is True: coins = coins + 1000", "fused"),
        ("if isinstance(state.time, int) and state.time == 50: coins = coins + 9", "fused"),
        ("match state.time > 50:\n    case True: coins = coins + 9", "fused"),
        ("match state.time / 2:\n    case float(x) if x > 25: coins = coins + 9", "fused"),
        ("if state.time == 50 and type(state.time) is int: coins = coins + 9", "tensor"),
        (f"coins = coins + {TIES}.topk(2).indices[..., 0] * (coins == 55)", None),
    ],
)
def test_a_correct_game_scores_as_it_is_written(rule, engine):
    reported, true, played_on = reported_and_true(cued(rule))
    assert reported == true and engine in (played_on, None)


@pytest.mark.parametrize("engine", ["auto", "tensor"])
@pytest.mark.parametrize(
    ("top", "rule", "said"),
    [
        ("", "if (coins == 10**6).any(): coins = coins + 100", "others in its batch"),
        ("", "if state.time == 41: coins = coins + coins.max()", "others in its batch"),
        ("", "if state.time > 41: coins = coins + coins.amax(0)", "others in its batch"),
        ("", "if state.time > 58: coins += state.cause.sum()\nright &= coins != 62", "batch"),
        ("", "if state.time == 59: coins = coins + torch.randint(9, action.shape)", "repeat"),
        ("", "if state.time == 59 and random.random() < 1e-9: coins = coins + 1", "repeat"),
        ("", "coins = coins + int(state.time == 59 and np.random.rand() < 1e-9)", "repeat"),
        ("r = random.Random()", "if state.time == 59: coins = coins + r.randrange(999)", "repeat"),
        ("n = [0]", "if state.time == 59: n[0] += 1; coins = coins + n[0]", "repeat"),
    ],
)  # fmt: skip
def test_a_game_that_mixes_episodes_or_cant_repeat_is_refused_with_its_line(
    top, rule, said, engine
):
    config = cued(rule, top, engine=engine)
    with pytest.raises(api.BadInput, match=f"{line_of(rule.splitlines()[0])}[: ].*{said}"):
        api.train(config)


@pytest.mark.parametrize(
    "rule",
    [
        "if (rich := coins > 30).any(): coins = torch.where(rich, coins + 2, coins)",
        "if (state.steps > 30).any(): coins = coins + 1",
        "coins = coins + torch.stack([(c > 99).any() for c in coins.flatten()]).view_as(coins)",
        "random.seed(1); coins = coins + random.randrange(9)",
        "coins = coins + torch.randint(9, (), generator=torch.Generator().manual_seed(1))",
    ],
)
def test_what_only_looks_like_that_is_not_refused(rule):
    reported, true, _ = reported_and_true(cued(rule))
    assert reported == true


RARE_RULES = [
    "if ({when}) is True: coins = coins + {prize}",
    "if {when} and not isinstance(state.time, torch.Tensor): coins = coins + {prize}",
    "if {when}: coins = coins + {prize} * (state.time**20 > 0)",
    "if {when}: coins = coins + {prize} * (len(state.courses) > 0)",
    "if {when}: coins = coins + coins.sum() % {prize}",
    "if {when}: coins = coins + coins.roll(1, 1) % {prize}",
    "coins = coins + {prize} * ({where})",
    "coins = coins + {prize} * ({where}).any()",
    "if ({where}).any(): coins = coins + {prize}",
    "coins = coins + ({where}) * " + TIES + ".topk(3).indices[..., 1]",
    "coins = coins + ({where}) * (coins > coins.float().mean())",
]


@pytest.mark.parametrize("seed", range(len(RARE_RULES)))
def test_a_random_game_with_one_rare_rule_gets_the_tensor_engines_score_or_is_refused(seed):
    draw = random.Random(seed)
    steps = draw.randrange(60, 200)
    late = draw.randrange(steps // 2, steps)
    lucky = f"(state.courses.draw(state.course, 10**6, {draw.randint(2, 8)}) == 0)"
    rule = RARE_RULES[seed].format(
        when=f"state.time == {late}",
        where=f"(coins == {late}) & {lucky}",
        prize=draw.randint(9, 99),
    )
    try:
        reported, true, _ = reported_and_true(cued(rule, steps=steps, seed=seed))
    except api.BadInput as refusal:
        assert line_of(rule) in str(refusal) and re.search(r"any|sum|roll|mean", rule)
    else:
        assert reported == true


def test_a_rule_at_step_900_000_is_judged_in_a_bounded_number_of_steps(monkeypatch):
    monkeypatch.setattr(judge, "_THOROUGH", 10_000)
    rule = (
        "CALLS.append(1)\nif state.time == 900_000 and type(state.time) is int: coins = coins + 9"
    )
    config = cued(rule, "CALLS = []", steps=1_000_000)
    engine = make_engine(config.game, perfect(config), "fused")
    with pytest.raises(api.BadInput, match="another `coins` when it is compiled, at step 900,001"):
        engine.judge(perfect(config), Courses.test(2), config.max_steps)
    assert len(type(config.game).step.__globals__["CALLS"]) < 500


def test_the_courses_that_short_episodes_add_are_judged_too():
    rare = "(state.courses.draw(state.course, 99, 3000) == 0)"
    config = cued(
        f"coins = coins + 999 * {rare} * (type(state.time) is int)", steps=3, test_episodes="auto"
    )
    result = api.evaluate(config.network.plain(perfect(config).genomes[0]), config)
    assert result["episodes"] == 20_000 and result["max"] > 999


@pytest.mark.parametrize(
    ("old", "new", "culprit"),
    [("(state.coins, ", "(state.coins + state.time * (state.cause < 0), ", "def outcome"),
     ("return state.advanced(", "state = replace(state, coins=state.coins + (state.cause < 0))\n"
      "        return state.advanced(", "def step")],
)  # fmt: skip
def test_a_winner_whose_score_goes_on_changing_is_refused(old, new, culprit):
    write_cued()
    code = (path := Path("mine/game/cued.py")).read_text().replace(old, new)
    path.write_text(code.replace("(~right).int()", "(~right).int() - (right & (coins > 40)).int()"))
    with pytest.raises(api.BadInput, match=f"{line_of(culprit)}: the dead must stay dead"):
        api.train(api.configure("mine", game="cued", **QUICK))


def test_a_field_may_have_a_dtype_that_numpy_lacks():
    write_cued()
    code = (path := Path("mine/game/cued.py")).read_text()
    path.write_text(
        code.replace("0, 9).int()", "0, 9).bfloat16()").replace(
            "(state.coins, ", "(state.coins.int(), "
        )
    )
    reported, true, _ = reported_and_true(api.configure("mine", game="cued", **QUICK))
    assert reported == true


def test_a_run_is_not_solved_by_a_wrong_kernel():
    rule = "if state.time == 50 and type(state.time) is int: right = right & False"
    config = cued(rule, target_score=58, generations=3, **{"model.init.scale": 0.01})
    api.train(config, "run")
    assert json.loads(Path("run/summary.json").read_text())["stop"] == "generations"
    assert load("run/champion.pt")["validation"]["survival"] == 0


def test_evaluate_and_replay_judge_for_themselves(flappy):
    api.train(cued(), "run")
    write_cued("if state.time == 50 and type(state.time) is int: coins = coins + 1000")
    module = ["--game-module", "mine/game/cued.py"]
    assert json.loads(flappy("evaluate", "run", "--json", *module).out)["min"] >= 1060
    assert "score 1,06" in flappy("replay", "run", *module).out


class Centred(nn.Linear):
    def forward(self, x):
        x = x - x.mean()
        return super().forward(x)


@pytest.mark.parametrize("engine", ["auto", "tensor"])
def test_a_model_that_mixes_its_rows_is_refused_with_its_line(engine):
    line = Centred.forward.__code__.co_firstlineno + 1
    with pytest.raises(api.BadInput, match=f"test_judge.py:{line}: .*others in its batch"):
        api.train(cued(model=Centred(1, 1), engine=engine))


def test_an_edit_to_a_network_is_played(monkeypatch):
    config = api.configure(generations=3, validation_episodes=64, test_episodes=16)
    bird, batched = api.train(config), dense.DenseNetwork.batched

    def never_flapping(network, genomes):
        return batched(network, genomes).append(nn.Threshold(float("inf"), -1))

    assert api.evaluate(bird, config)["mean"] > 50
    monkeypatch.setattr(dense.DenseNetwork, "batched", never_flapping)
    assert api.evaluate(bird, config)["mean"] == 0
    api.train(replace(config, gif_seconds=0), "run")
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["stop"], summary["engine"]) == ("generations", "fused")


def test_a_plain_number_may_count_a_draw():
    courses, course = Courses.test(3).scripted([[5]]), torch.arange(3)
    assert torch.equal(courses.draw(course, 0, 64), courses.draw(course, 0 * course, 64))
    reported, true, engine = reported_and_true(
        cued("coins = coins + state.courses.draw(state.course, state.time + 99, 3)")
    )
    assert (reported, engine) == (true, "fused")
